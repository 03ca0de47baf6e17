"""PaliGemma. Picture and prompt attend to each other both ways, so no key is shared between questions."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

from torch import Tensor, nn

from vlmcd.models.family import Family, Message, Pixels
from vlmcd.models.streams import Decoder


class PaliGemma(Family):
    name = "PaliGemma"
    model_types = ("paligemma",)
    caption_prompt = "caption en"
    detail_prompt = "describe en"
    system_place = "before the text"

    @property
    def bridge(self) -> nn.Module:
        return self.model.model.multi_modal_projector

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.model.model.language_model, self.model.lm_head)

    def encode(self, pixels: Pixels) -> Tensor:
        vision = self.model.model.vision_tower
        return vision(pixels["pixel_values"].to(vision.device, vision.dtype)).last_hidden_state

    def token_ids(self, message: Message) -> list[int]:
        if "?" in message.text and not message.text.startswith("answer "):
            message = replace(message, text=f"answer en {message.text}")
        words = self.tokenizer(f"{message.text_after_system}\n", add_special_tokens=False)["input_ids"]
        image_tokens = self.view_tokens(self.model.config) * message.has_picture
        return [self.placeholder] * image_tokens + [self.tokenizer.bos_token_id, *words]

    def positions(self, ids: Tensor, layout: Hashable) -> Tensor:
        return super().positions(ids, layout) + 1  # it counts from one

    def two_way(self, picture: tuple[int, int], length: int) -> tuple[int, int]:
        return 0, length
