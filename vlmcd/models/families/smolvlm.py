"""SmolVLM, which transformers also knows as Idefics3."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any, ClassVar

from PIL import Image
from torch import Tensor, nn

from vlmcd.models.decoder.streams import Decoder
from vlmcd.models.family import Family, Pixels
from vlmcd.models.geometry import tiles_then_whole


class SmolVLM(Family):
    name = "SmolVLM"
    model_types = ("idefics3", "smolvlm")
    caption_prompt = "Write a very short caption."  # without "very", debiasing tips it into long essays
    can_tile = True
    untiled: ClassVar = {"do_image_splitting": False}
    turn_end = "<end_of_utterance>"

    @property
    def encoder(self) -> Any:
        return self.model.model.vision_model

    @cached_property
    def bridge(self) -> nn.Module:
        return self.model.model.connector

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.model.model.text_model, self.model.lm_head)

    def preprocess(self, picture: Image.Image, tiling: bool) -> Pixels:
        options = {"do_image_splitting": tiling, "return_row_col_info": True, "return_tensors": "pt"}
        return dict(self.processor.image_processor(images=[picture], **options))

    def layout(self, pixels: Pixels) -> Hashable:
        return int(pixels["rows"][0][0]), int(pixels["cols"][0][0])

    def places(self, size: tuple[int, int], layout: Hashable) -> Tensor:
        assert isinstance(layout, tuple)
        return tiles_then_whole(layout[0], layout[1], self.view_tokens(self.model.config))

    def placeholders(self, layout: Hashable) -> str:
        rows, columns = layout if isinstance(layout, tuple) else (0, 0)
        return self.processor.replace_image_token({"rows": [[rows]], "cols": [[columns]]}, 0)
