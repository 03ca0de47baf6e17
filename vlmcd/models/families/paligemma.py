"""PaliGemma 1 and 2. The picture attends to the question, so questions cannot share a KV cache."""

from dataclasses import replace

from torch import Tensor

from vlmcd.models.families.gemma import GemmaFamily
from vlmcd.models.family import Layout, Message


class PaliGemma(GemmaFamily):
    name = "PaliGemma"
    model_types = ("paligemma",)
    caption_prompt = "caption en"
    detail_prompt = "describe en"
    system_place = "before the text"

    def chat(self, message: Message) -> str:
        text = message.transcript
        if "?" in text and not text.startswith("answer "):
            message = replace(message, text=f"answer en {text}", history=())
        return message.text_after_system

    def token_ids(self, message: Message) -> list[int]:
        words = self.tokenizer(f"{self.chat(message)}\n", add_special_tokens=False)["input_ids"]
        image_tokens = self.view_tokens(self.model.config) * message.has_picture
        return [self.placeholder] * image_tokens + [self.tokenizer.bos_token_id, *words]

    def positions(self, ids: Tensor, layout: Layout) -> Tensor:
        return super().positions(ids, layout) + 1  # it counts from one

    def two_way(self, picture: tuple[int, int], length: int) -> tuple[int, int]:
        return 0, length
