"""LFM2-VL. It keeps a picture's shape, and most of its language model's layers are short convolutions."""

from typing import Any, ClassVar

import torch
from PIL import Image
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from vlmcd.models.decoder.hybrid import HybridDecoder
from vlmcd.models.family import Family, Layout, Pixels
from vlmcd.models.geometry import at_most_oblong, cells, from_patches, tiles

MOST_TOKENS = 256  # for a view without tiling, in the published processors


class Lfm2VL(Family):
    name = "LFM2-VL"
    model_types = ("lfm2_vl",)
    can_tile = True
    decoder_class = HybridDecoder
    tiling_options = ("do_image_splitting",)
    processor_options: ClassVar = {"return_row_col_info": True}
    system_as_string = True
    encoder_inputs = "pixel_values", "spatial_shapes"
    turn_end = "<|im_end|>"

    @classmethod
    def patches(cls, config: Any) -> int:
        return MOST_TOKENS * config.downsample_factor**2

    @classmethod
    def view_tokens(cls, config: Any) -> int:
        return MOST_TOKENS

    def preprocess(self, picture: Image.Image, tiling: bool) -> Pixels:
        """The patches of all tiles follow one another, without the processor's padding."""
        picture = at_most_oblong(picture, self.processor.image_processor.max_image_tokens)
        pixels = super().preprocess(picture, tiling)
        return pixels | {"pixel_values": pixels["pixel_values"][pixels["pixel_attention_mask"].bool()]}

    def layout(self, pixels: Pixels) -> Layout:
        """The rows and columns of tiles, and the height and width of the whole picture."""
        return int(pixels["image_rows"][0]), int(pixels["image_cols"][0]), *pixels["image_sizes"][0].tolist()

    def planes(self, pixels: Pixels) -> Tensor:
        rows, columns = int(pixels["image_rows"][0]), int(pixels["image_cols"][0])
        high, wide = pixels["spatial_shapes"][0].tolist()
        by_tile = pixels["pixel_values"][: rows * columns * high * wide].view(rows, columns, high, wide, -1)
        return from_patches(by_tile.transpose(1, 2).reshape(rows * high, columns * wide, -1))

    def places(self, size: tuple[int, int], layout: Layout) -> Tensor:
        rows, columns, height, width = layout
        source = self.processor.image_processor
        token_side = source.encoder_patch_size * source.downsample_factor
        whole = cells(height // token_side, width // token_side)
        if rows * columns == 1:
            return whole
        tiled = tiles(rows, columns, source.tile_size // token_side)
        return torch.cat([tiled, whole]) if source.use_thumbnail else tiled

    def encode(self, pixels: Pixels) -> Tensor:
        """Gives [tokens, factor, factor, width]: the square of patches that makes each image token."""
        shapes = pixels["spatial_shapes"]
        factor = self.model.config.downsample_factor
        counts = shapes.prod(1)
        padded = pad_sequence(pixels["pixel_values"].split(counts.tolist()), batch_first=True)
        mask = torch.arange(padded.shape[1]) < counts[:, None]
        device = self.encoder.device
        hidden = self.encoder(
            padded.to(device, self.encoder.dtype), mask.to(device), shapes
        ).last_hidden_state
        grids = (
            tile[: rows * columns].reshape(rows // factor, factor, columns // factor, factor, -1)
            for tile, (rows, columns) in zip(hidden, shapes.tolist(), strict=True)
        )
        return torch.cat([grid.transpose(1, 2).flatten(0, 1) for grid in grids])

    def placeholders(self, layout: Layout) -> str:
        inputs = {"image_rows": [layout[0]], "image_cols": [layout[1]], "image_sizes": [layout[2:]]}
        return self.processor.replace_image_token(inputs, 0, use_image_special_tokens=True)
