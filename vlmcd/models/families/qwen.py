"""Qwen2-VL and 2.5. A view's token count follows its size, and image tokens have positions on three axes."""

from functools import cached_property
from typing import Any, ClassVar

import torch
from PIL import Image
from torch import Tensor, nn
from transformers.vision_utils import get_vision_window_index

from vlmcd.models.family import Family, Layout, Pixels
from vlmcd.models.geometry import at_most_oblong, cells

MOST_TOKENS = 1024  # for a view without tiling, where the processor alone would allow 16,384
MOST_OBLONG = 200  # the processor refuses anything thinner


class QwenVL(Family):
    name = "Qwen-VL"
    model_types: ClassVar[tuple[str, ...]] = ("qwen2_vl", "qwen2_5_vl")
    can_tile = True
    encoder_inputs = "pixel_values", "image_grid_thw"
    turn_end = "<|im_end|>"

    @classmethod
    def patches(cls, config: Any) -> int:
        return MOST_TOKENS * config.vision_config.spatial_merge_size**2

    @classmethod
    def view_tokens(cls, config: Any) -> int:
        return MOST_TOKENS

    @property
    def encoder(self) -> Any:
        return self.model.model.visual

    @cached_property
    def bridge(self) -> nn.Module:
        return self.encoder.merger

    def preprocess(self, picture: Image.Image, tiling: bool) -> Pixels:
        source = self.processor.image_processor
        picture = at_most_oblong(picture, MOST_OBLONG)
        area = source.size["longest_edge"]  # both "edges" are areas
        if not tiling:
            area = min(area, MOST_TOKENS * (source.patch_size * source.merge_size) ** 2)
        size = {"shortest_edge": source.size["shortest_edge"], "longest_edge": area}
        return dict(source(images=[picture], size=size, return_tensors="pt"))

    def layout(self, pixels: Pixels) -> Layout:
        return tuple(pixels["image_grid_thw"][0].tolist())

    def planes(self, pixels: Pixels) -> Tensor:
        source = self.processor.image_processor
        _, rows, columns = pixels["image_grid_thw"][0].tolist()
        merge, side = source.merge_size, source.patch_size
        # [block row, block column, row, column, colour, frame, y, x]
        patches = pixels["pixel_values"].view(
            rows // merge, columns // merge, merge, merge, 3, -1, side, side
        )
        return patches[..., 0, :, :].permute(4, 0, 2, 5, 1, 3, 6).reshape(3, rows * side, columns * side)

    def places(self, size: tuple[int, int], layout: Layout) -> Tensor:
        merge = self.processor.image_processor.merge_size
        return cells(layout[1] // merge, layout[2] // merge)

    def run_encoder(self, pixels: Pixels, **options: Any) -> Any:
        patches = pixels["pixel_values"].to(self.encoder.device, self.encoder.dtype)
        return self.encoder(patches, pixels["image_grid_thw"].to(patches.device), **options)

    def encode(self, pixels: Pixels) -> Tensor:
        vision = self.encoder
        hidden = self.run_encoder(pixels).last_hidden_state
        if not hasattr(vision, "window_size"):
            return hidden
        # Qwen2.5's encoder leaves its blocks of patches sorted by attention window: put them back in rows.
        order, _ = get_vision_window_index(
            pixels["image_grid_thw"], vision.spatial_merge_size, vision.window_size, vision.patch_size
        )
        return hidden.unflatten(0, (len(order), -1))[order.argsort().to(hidden.device)]

    def placeholders(self, layout: Layout) -> str:
        return self.processor.replace_image_token({"image_grid_thw": torch.tensor([layout])}, 0)

    def positions(self, ids: Tensor, layout: Layout) -> Tensor:
        grid = None if layout is None else torch.tensor([layout])
        is_image = (ids == self.placeholder).int()
        return self.model.model.get_rope_index(ids[None], is_image[None], image_grid_thw=grid)[0][:, 0]
