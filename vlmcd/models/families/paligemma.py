"""PaliGemma. Picture and prompt attend to each other both ways, so no key is shared between questions."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPooling

from vlmcd.models.family import Family, Message, Pixels
from vlmcd.models.streams import Decoder, Prompt


class PrefixDecoder(Decoder):
    def prompt_mask(self, prompt: Prompt, following: int) -> Tensor:
        length = len(prompt.embeds) + following
        mask = prompt.embeds.new_full((length, length), torch.finfo(prompt.embeds.dtype).min).triu(1)
        mask[:, : len(prompt.embeds)] = 0
        return mask[None, None]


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
        return PrefixDecoder(self.model.model.language_model, self.model.lm_head)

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

    def prompt(
        self, image_tokens: Tensor | None, layout: Hashable, text: str, system: str | None = None
    ) -> Prompt:
        return replace(super().prompt(image_tokens, layout, text, system), shared=0)

    def beam_search(self, prompt: Prompt, **options: Any) -> list[int]:
        """Its `generate` takes no embeddings, so the whole prompt goes in as one picture's features."""
        ids = torch.full((1, len(prompt.embeds)), self.placeholder, device=prompt.embeds.device)
        tokens = self.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            token_type_ids=torch.zeros_like(ids),
            mm_encoder_outputs={"image": BaseModelOutputWithPooling(pooler_output=prompt.embeds[None])},
            **options,
        )
        return tokens[len(prompt.embeds) :]
