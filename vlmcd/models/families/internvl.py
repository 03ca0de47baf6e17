"""InternVL, as transformers ports it. Each square of four patches becomes one token."""

import math
from typing import Any

from torch import Tensor
from transformers.models.got_ocr2.image_processing_got_ocr2 import get_optimal_tiled_canvas

from vlmcd.models.family import Family, Layout, Pixels
from vlmcd.models.geometry import tiles_then_whole


class InternVL(Family):
    name = "InternVL"
    model_types = ("internvl",)
    can_tile = True
    tiling_options = ("crop_to_patches",)
    turn_end = "<|im_end|>"

    @classmethod
    def patches(cls, config: Any) -> int:
        return (config.vision_config.image_size[0] // config.vision_config.patch_size[0]) ** 2

    @classmethod
    def view_tokens(cls, config: Any) -> int:
        return round(cls.patches(config) * config.downsample_ratio**2)

    def layout(self, pixels: Pixels) -> Layout:
        return len(pixels["pixel_values"])  # the number of tiles, plus one for the whole picture

    def places(self, size: tuple[int, int], layout: Layout) -> Tensor:
        source = self.processor.image_processor
        columns = rows = 0
        if layout != 1:
            tile = source.size["height"], source.size["width"]
            columns, rows = get_optimal_tiled_canvas(size[::-1], tile, source.min_patches, source.max_patches)
        return tiles_then_whole(rows, columns, self.view_tokens(self.model.config))

    def encode(self, pixels: Pixels) -> Tensor:
        config = self.model.config
        vision = self.encoder
        layer = config.vision_feature_layer
        output = vision(pixels["pixel_values"].to(vision.device, vision.dtype), output_hidden_states=[layer])
        hidden = output.last_hidden_state if layer == -1 else output.hidden_states[layer]
        side = math.isqrt(self.patches(config))
        grid = hidden[:, -(side**2) :].unflatten(1, (side, side)).contiguous()  # without the class token
        return self.model.model.pixel_shuffle(grid, config.downsample_ratio).flatten(1, 2)

    def placeholders(self, layout: Layout) -> str:
        return self.processor.replace_image_token({"num_patches": [layout]}, 0)
