"""LLaVA-1.5: a CLIP encoder, a small projector and Vicuna."""

from typing import Any

import torch
from PIL import Image
from torch import Tensor

from vlmcd.models.family import Family, Layout, Message, Pixels
from vlmcd.models.geometry import middle_square, square_places

MOST_OBLONG = 16
# The system prompt in VCD's and ICD's code (`llava_v1`). The template in transformers has none.
SYSTEM = (
    "A chat between a curious human and an artificial intelligence assistant. "
    "The assistant gives helpful, detailed, and polite answers to the human's questions."
)


class Llava(Family):
    name = "LLaVA-1.5"
    model_types = ("llava",)
    caption_prompt = "Provide a one-sentence caption for the provided image."  # as in its training data
    turn_end = "<|im_end|>"  # with Yi or Qwen in place of Vicuna
    system_place = "in place of the system prompt, before the picture"

    @classmethod
    def handles(cls, config: Any) -> bool:
        return super().handles(config) and config.vision_config.model_type == "clip_vision_model"

    @classmethod
    def view_tokens(cls, config: Any) -> int:
        return cls.patches(config) + (config.vision_feature_select_strategy == "full")  # the class token

    def preprocess(self, picture: Image.Image, tiling: bool) -> Pixels:
        # The processor enlarges a thin strip to gigabytes, only to keep the square in its middle.
        longest = MOST_OBLONG * min(picture.size)
        left, top = (max(0, side - longest) // 2 for side in picture.size)
        return super().preprocess(
            picture.crop((left, top, picture.width - left, picture.height - top)), tiling
        )

    def places(self, size: tuple[int, int], layout: Layout) -> Tensor:
        return square_places(self.view_tokens(self.model.config), middle_square(size))

    def encode(self, pixels: Pixels) -> Tensor:
        config = self.model.config
        vision = self.encoder
        layers = config.vision_feature_layer
        layers = [layers] if isinstance(layers, int) else layers
        tiles = pixels["pixel_values"].flatten(0, -4).to(vision.device, vision.dtype)
        states = vision(tiles, output_hidden_states=layers).hidden_states
        class_tokens = int(config.vision_feature_select_strategy == "default")
        return torch.cat([states[layer] for layer in layers], -1)[:, class_tokens:]

    def chat(self, message: Message) -> str:
        template = self.processor.chat_template
        if template and "ASSISTANT:" not in template:  # its language model is not Vicuna
            return super().chat(message)
        picture = f"{self.processor.image_token}\n" * message.has_picture
        earlier = "".join(f"{question} ASSISTANT: {answer} USER: " for question, answer in message.history)
        return f"{message.system or SYSTEM} USER: {picture}{earlier}{message.text} ASSISTANT:"
