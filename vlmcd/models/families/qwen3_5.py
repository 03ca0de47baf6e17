"""Qwen3.5. It sees as Qwen2-VL does, but most of its language model's layers are recurrent."""

from functools import cached_property
from typing import ClassVar

from vlmcd.models.decoder.hybrid import HybridDecoder
from vlmcd.models.decoder.streams import Decoder
from vlmcd.models.families.qwen import QwenVL


class Qwen35(QwenVL):
    name = "Qwen3.5"
    model_types = ("qwen3_5",)
    template_options: ClassVar = {"enable_thinking": False}  # so that the first token begins the answer

    @cached_property
    def decoder(self) -> Decoder:
        return HybridDecoder(self.model.model.language_model, self.model.lm_head)
