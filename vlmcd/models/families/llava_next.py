"""LLaVA-NeXT and OneVision. Both always see the whole picture, and then its tiles as one grid of rows."""

import math
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from transformers.image_processing_utils import select_best_resolution

from vlmcd.models.families.llava import Llava
from vlmcd.models.family import Family, Layout, Pixels
from vlmcd.models.geometry import cells, tiles

MOST_TILES = 9  # OneVision shrinks a larger grid to about this


class LlavaNext(Llava):
    name = "LLaVA-NeXT"
    model_types = ("llava_next",)
    can_tile = True

    @classmethod
    def handles(cls, config: Any) -> bool:
        return config.model_type in cls.model_types

    @classmethod
    def patches(cls, config: Any) -> int:
        most = max(map(math.prod, config.image_grid_pinpoints)) // config.vision_config.image_size**2
        return super().patches(config) * (1 + min(most, MOST_TILES))

    @classmethod
    def view_tokens(cls, config: Any) -> int:
        return cls.patches(config) + math.isqrt(cls.patches(config))  # a line break ends each row

    def preprocess(self, picture: Image.Image, tiling: bool) -> Pixels:
        return Family.preprocess(self, picture, tiling)  # nothing is cropped

    def layout(self, pixels: Pixels) -> Layout:
        return tuple(pixels["image_sizes"][0].tolist())  # the photo's height and width

    def planes(self, pixels: Pixels) -> Tensor:
        return pixels["pixel_values"][0, 0]

    def pack(self, tokens: Tensor, layout: Layout, line_break: Tensor) -> Tensor:
        """Flattens [1 + tiles, tokens, width] to [tokens, width], and drops tokens that show only padding."""
        return self.model.model.pack_image_features([tokens], [layout], "default", line_break)[0][0]

    def arrange(self, tokens: Tensor, layout: Layout) -> Tensor:
        return self.pack(tokens, layout, self.model.model.image_newline)

    def places(self, size: tuple[int, int], layout: Layout) -> Tensor:
        vision = self.model.config.vision_config
        width, height = size
        tall, wide = select_best_resolution((height, width), self.model.config.image_grid_pinpoints)
        scale = min(wide / width, tall / height)
        side = vision.image_size // vision.patch_size
        across, down = wide / scale / width / 2, tall / scale / height / 2
        padded = 0.5 - across, 0.5 - down, 0.5 + across, 0.5 + down
        grid = tiles(tall // vision.image_size, wide // vision.image_size, side, padded)
        return self.pack(torch.cat([cells(side, side), grid]).view(-1, side**2, 4), layout, torch.zeros(4))

    def placeholders(self, layout: Layout) -> str:
        return self.processor.image_token * len(self.places((layout[1], layout[0]), layout))


class LlavaOneVision(LlavaNext):
    name = "LLaVA-OneVision"
    model_types = ("llava_onevision",)
    system_place = Family.system_place

    def pack(self, tokens: Tensor, layout: Layout, line_break: Tensor) -> Tensor:
        most = self.model.config.vision_aspect_ratio
        return self.model.model.pack_image_features([tokens], [layout], line_break, most)[0][0]
