"""SmolVLM, which transformers also knows as Idefics3."""

from functools import cached_property
from typing import Any, ClassVar

from torch import Tensor, nn

from vlmcd.models.decoder.streams import Decoder
from vlmcd.models.family import Family, Layout, Pixels
from vlmcd.models.geometry import tiles_then_whole


class SmolVLM(Family):
    name = "SmolVLM"
    model_types = ("idefics3", "smolvlm")
    caption_prompt = "Write a very short caption."  # without "very", debiased captions become long essays
    can_tile = True
    tiling_options = ("do_image_splitting",)
    processor_options: ClassVar = {"return_row_col_info": True}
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

    def layout(self, pixels: Pixels) -> Layout:
        return int(pixels["rows"][0][0]), int(pixels["cols"][0][0])

    def places(self, size: tuple[int, int], layout: Layout) -> Tensor:
        return tiles_then_whole(layout[0], layout[1], self.view_tokens(self.model.config))

    def placeholders(self, layout: Layout) -> str:
        rows, columns = layout or (0, 0)
        return self.processor.replace_image_token({"rows": [[rows]], "cols": [[columns]]}, 0)
