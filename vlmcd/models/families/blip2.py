"""BLIP-2, with OPT or with FlanT5. Neither has a chat template: they continue a text."""

from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from vlmcd.models.families.qformer import QFormerFamily
from vlmcd.models.family import Message


class Blip2(QFormerFamily):
    model_types = ("blip-2",)
    caption_prompt = "a photo of"
    detail_prompt = "a detailed description of the photo:"
    system_place = "before the text"
    text_model_type: ClassVar[str]

    @classmethod
    def handles(cls, config: Any) -> bool:
        return super().handles(config) and config.text_config.model_type == cls.text_model_type

    def chat(self, message: Message) -> str:
        if not message.history and "?" in message.text and "answer:" not in message.text.lower():
            message = replace(message, text=f"Question: {message.text} Answer:")
        return message.text_after_system


class Blip2OPT(Blip2):
    name = "BLIP-2 OPT"
    text_model_type = "opt"

    @cached_property
    def end_tokens(self) -> list[int]:
        """It was trained to end a caption with a newline."""
        newlines = self.tokenizer(["\n", "\n\n"], add_special_tokens=False)["input_ids"]
        return list(dict.fromkeys([*(ids[0] for ids in newlines), self.tokenizer.eos_token_id]))


class Blip2FlanT5(Blip2):
    name = "BLIP-2 FlanT5"
    text_model_type = "t5"
