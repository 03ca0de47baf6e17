"""BLIP-2, with OPT or with FlanT5. Neither has a chat template: they continue a text."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

from vlmcd.models.families.qformer import QFormerFamily


class Blip2(QFormerFamily):
    model_types = ("blip-2",)
    caption_prompt = "a photo of"
    detail_prompt = "a detailed description of the photo:"

    def token_ids(self, text: str, layout: Hashable) -> list[int]:
        is_bare_question = "?" in text and "answer:" not in text.lower()
        return super().token_ids(f"Question: {text} Answer:" if is_bare_question else text, layout)


class Blip2OPT(Blip2):
    name = "BLIP-2 OPT"

    @classmethod
    def handles(cls, config: Any) -> bool:
        return super().handles(config) and config.text_config.model_type == "opt"

    @cached_property
    def end_tokens(self) -> list[int]:
        """It was trained to end a caption with a newline."""
        newlines = self.tokenizer(["\n", "\n\n"], add_special_tokens=False)["input_ids"]
        return list(dict.fromkeys([*(ids[0] for ids in newlines), self.tokenizer.eos_token_id]))


class Blip2FlanT5(Blip2):
    name = "BLIP-2 FlanT5"

    @classmethod
    def handles(cls, config: Any) -> bool:
        return super().handles(config) and config.text_config.model_type == "t5"
