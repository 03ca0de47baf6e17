"""LLaVA-1.5: a CLIP encoder, a small projector and Vicuna."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from vlmcd.models.family import Family, Pixels
from vlmcd.models.streams import Decoder

MOST_OBLONG = 16


class Llava(Family):
    name = "LLaVA-1.5"
    model_types = ("llava",)
    caption_prompt = "Provide a one-sentence caption for the provided image."  # as in its training data

    @classmethod
    def handles(cls, config: Any) -> bool:
        return super().handles(config) and config.vision_config.model_type == "clip_vision_model"

    @classmethod
    def view_tokens(cls, config: Any) -> int:
        return cls.patches(config) + (config.vision_feature_select_strategy == "full")  # the class token

    @property
    def bridge(self) -> nn.Module:
        return self.model.model.multi_modal_projector

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.model.model.language_model, self.model.lm_head)

    def preprocess(self, picture: Image.Image, tiling: bool) -> Pixels:
        # The processor enlarges a thin strip to gigabytes, only to keep the square in its middle.
        longest = MOST_OBLONG * min(picture.size)
        left, top = (max(0, side - longest) // 2 for side in picture.size)
        return super().preprocess(
            picture.crop((left, top, picture.width - left, picture.height - top)), tiling
        )

    def encode(self, pixels: Pixels) -> Tensor:
        config, vision = self.model.config, self.model.model.vision_tower
        output = vision(pixels["pixel_values"].to(vision.device, vision.dtype), output_hidden_states=True)
        layers = config.vision_feature_layer
        chosen = [output.hidden_states[layer] for layer in ([layers] if isinstance(layers, int) else layers)]
        return torch.cat(chosen, -1)[:, -self.view_tokens(config) :]

    def token_ids(self, text: str, layout: Hashable) -> list[int]:
        image = self.processor.image_token
        prompt = self.chat(text) if self.processor.chat_template else f"USER: {image}\n{text} ASSISTANT:"
        return self.tokenizer(prompt.replace(image, image * self.view_tokens(self.model.config)))["input_ids"]
