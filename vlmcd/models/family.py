"""What a model family must tell us. The defaults suit a causal language model with image placeholders."""

import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import torch
from PIL import Image
from torch import Tensor, nn

from vlmcd.models.streams import Decoder, Prompt

Pixels = dict[str, Any]  # the image processor's output, with its normalised "pixel_values"
ZERO_WIDTH_SPACE = "\u200b"


@dataclass(frozen=True)
class Features:
    """The frozen vision encoder's output for one view."""

    hidden: Tensor
    layout: Hashable = None  # what the prompt must know of the picture, such as its grid of tiles


@dataclass(frozen=True)
class Message:
    """What a prompt says, before the family's template is put around it."""

    text: str
    system: str | None = None  # in place of the model's own system prompt
    has_picture: bool = True
    layout: Hashable = None

    @property
    def text_after_system(self) -> str:
        """For a model that has no system prompt."""
        return f"{self.system} {self.text}" if self.system else self.text


class Family(ABC):
    name: ClassVar[str]
    model_types: ClassVar[tuple[str, ...]]  # `model_type` in config.json
    caption_prompt: ClassVar[str] = "Write a short caption."
    detail_prompt: ClassVar[str] = "Describe this image in detail."
    system_place: ClassVar[str] = "as the system message, before the picture"  # for a card
    bridge_reads_text: ClassVar[bool] = False
    can_tile: ClassVar[bool] = False

    def __init__(self, model: Any, processor: Any) -> None:
        self.model, self.processor, self.tokenizer = model, processor, processor.tokenizer

    @classmethod
    def handles(cls, config: Any) -> bool:
        return config.model_type in cls.model_types

    @classmethod
    def patches(cls, config: Any) -> int:
        """How many vectors the vision encoder makes of one view, without tiling."""
        return (config.vision_config.image_size // config.vision_config.patch_size) ** 2

    @classmethod
    def view_tokens(cls, config: Any) -> int:
        """How many tokens the bridge makes of those."""
        return cls.patches(config) // getattr(config, "scale_factor", 1) ** 2

    @property
    def placeholder(self) -> int:
        return self.model.config.image_token_id

    @property
    @abstractmethod
    def bridge(self) -> nn.Module:
        """All that lies between the vision encoder and the language model: what debiasing trains."""

    @property
    @abstractmethod
    def decoder(self) -> Decoder: ...

    @abstractmethod
    def encode(self, pixels: Pixels) -> Tensor:
        """Runs the vision encoder, but not the bridge."""

    @abstractmethod
    def token_ids(self, message: Message) -> list[int]:
        """The whole prompt, with one placeholder for each image token."""

    def speed_up_on_cpu(self) -> str | None:
        """Swaps in faster float32 stand-ins, and says which."""
        return None

    def preprocess(self, picture: Image.Image, tiling: bool) -> Pixels:
        return dict(self.processor.image_processor(images=[picture], return_tensors="pt"))

    def layout(self, pixels: Pixels) -> Hashable:
        return None

    def planes(self, pixels: Pixels) -> Tensor:
        """The whole normalised picture, [3, height, width]."""
        return pixels["pixel_values"].flatten(0, -4)[-1]

    def shown(self, pixels: Pixels) -> Image.Image:
        """The picture that the model got."""
        source = self.processor.image_processor
        rgb = self.planes(pixels).permute(1, 2, 0) * torch.tensor(source.image_std) + torch.tensor(
            source.image_mean
        )
        return Image.fromarray((rgb * 255).round().clamp(0, 255).byte().contiguous().numpy())

    def image_tokens(self, features: Features, text: str, bridge: nn.Module) -> Tensor:
        """[tokens, width], through this bridge: the model's own, or an adapted copy."""
        weight = next(bridge.parameters())
        return bridge(features.hidden.to(weight.device, weight.dtype)).flatten(0, -2)

    def prompt(
        self, image_tokens: Tensor | None, layout: Hashable, text: str, system: str | None = None
    ) -> Prompt:
        """With no image tokens, it is the prompt of a message that has no picture."""
        system = system and self.as_plain_text(system)
        message = Message(self.as_plain_text(text), system, image_tokens is not None, layout)
        ids, embedding = torch.tensor(self.token_ids(message)), self.model.get_input_embeddings()
        places = (ids == self.placeholder).nonzero()[:, 0]
        embeds, shared = embedding(ids.index_fill(0, places, 0).to(embedding.weight.device)), 0
        if image_tokens is not None:
            embeds = embeds.index_copy(0, places.to(embeds.device), image_tokens.to(embeds))
            shared = 0 if self.bridge_reads_text else min(int(places[-1]) + 1, len(ids) - 1)
        return Prompt(embeds, self.positions(ids, layout), shared)

    def positions(self, ids: Tensor, layout: Hashable) -> Tensor:
        return torch.arange(len(ids))

    def chat(self, message: Message) -> str:
        """The model's own template around the message."""
        content = [{"type": "image"}] * message.has_picture + [{"type": "text", "text": message.text}]
        turns = [{"role": "user", "content": content}]
        if message.system:
            turns.insert(0, {"role": "system", "content": [{"type": "text", "text": message.system}]})
        return self.processor.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)

    @cached_property
    def end_tokens(self) -> list[int]:
        ends = self.model.generation_config.eos_token_id
        ends = self.tokenizer.eos_token_id if ends is None else ends
        return list(ends) if isinstance(ends, list) else [ends]

    @property
    def context_length(self) -> int:
        return self.model.config.get_text_config().max_position_embeddings

    @cached_property
    def _control_token_start(self) -> re.Pattern[str]:
        added = self.tokenizer.added_tokens_decoder.values()
        controls = [t.content for t in added if len(t.content) > 1 and (t.special or t.content[0] == "<")]
        return re.compile(f"(?={'|'.join(map(re.escape, controls))})(.)", re.DOTALL)

    def as_plain_text(self, text: str) -> str:
        """Splits a typed `<image>` or the like with an invisible character, so that it stays text."""
        return self._control_token_start.sub(rf"\1{ZERO_WIDTH_SPACE}", text)

    def beam_search(self, prompt: Prompt, **options: Any) -> list[int]:
        """From embeddings, so that repeats are counted among the written tokens only, as in our loop."""
        embeds = prompt.embeds[None]
        mask = torch.ones(embeds.shape[:2], dtype=torch.long, device=embeds.device)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Passing .* with `inputs_embeds`")
            return self.generate(inputs_embeds=embeds, attention_mask=mask, **options)

    def generate(self, **inputs: Any) -> list[int]:
        return self.model.generate(**inputs)[0].tolist()
