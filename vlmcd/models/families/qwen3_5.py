"""Qwen3.5. Its vision encoder is like Qwen2-VL's, but most of its language model's layers are recurrent."""

from typing import ClassVar

from vlmcd.models.decoder.hybrid import HybridDecoder
from vlmcd.models.families.qwen import QwenVL


class Qwen35(QwenVL):
    name = "Qwen3.5"
    model_types = ("qwen3_5",)
    decoder_class = HybridDecoder
    template_options: ClassVar = {"enable_thinking": False}  # so that the first token begins the answer
