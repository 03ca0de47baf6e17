"""The base class of model families. Its defaults suit a causal language model with image placeholders."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, cycle
from typing import Any, ClassVar

import torch
from cachetools import LRUCache
from PIL import Image
from torch import Tensor, nn

from vlmcd.models.decoder.probing import PromptParts
from vlmcd.models.decoder.streams import Decoder, Prompt
from vlmcd.models.geometry import square_places
from vlmcd.settings import History

Pixels = dict[str, Any]  # the image processor's output, with its normalised "pixel_values"
# What a prompt must know of a picture, such as its grid of tiles. Each family has its own hashable form.
Layout = Any
ZERO_WIDTH_SPACE = "\u200b"


@dataclass(frozen=True)
class Features:
    """The frozen vision encoder's output for one view."""

    hidden: Tensor
    layout: Layout = None


@dataclass(frozen=True)
class Message:
    """The contents of a prompt, before the family's chat template is applied."""

    text: str
    system: str | None = None  # in place of the model's own system prompt
    has_picture: bool = True
    layout: Layout = None
    history: History = ()  # the picture goes with the first of these turns

    @property
    def transcript(self) -> str:
        """The text for a model that has no chat template. A conversation takes the form that BLIP-2 uses."""
        earlier = "".join(f"Question: {question} Answer: {answer} " for question, answer in self.history)
        return f"{earlier}Question: {self.text} Answer:" if earlier else self.text

    @property
    def text_after_system(self) -> str:
        """The text with the system message in front, for a model that has no place for one."""
        return f"{self.system} {self.transcript}" if self.system else self.transcript


class Family:
    name: ClassVar[str]
    model_types: ClassVar[tuple[str, ...]]  # `model_type` in config.json
    caption_prompt: ClassVar[str] = "Write a short caption."
    detail_prompt: ClassVar[str] = "Describe this image in detail."
    system_place: ClassVar[str] = "as the system message, before the picture"  # shown on a card
    bridge_reads_text: ClassVar[bool] = False
    tokens_have_places: ClassVar[bool] = True  # if not, `places` describes the encoder's patches instead
    decoder_class: ClassVar[type[Decoder]] = Decoder
    tiling_options: ClassVar[tuple[str, ...]] = ()  # the image processor's options that switch tiling on
    processor_options: ClassVar[dict[str, bool]] = {}  # further options for the image processor
    system_as_string: ClassVar[bool] = False  # its template takes the system message as a string, not a list
    template_options: ClassVar[dict[str, bool]] = {}  # variables that its chat template reads
    can_tile: ClassVar[bool] = False
    encoder_inputs: ClassVar[tuple[str, ...]] = ("pixel_values",)  # a batch joins these on the first axis
    turn_end: ClassVar[str | None] = None  # the token that ends a turn, which configs can omit

    def __init__(self, model: Any, processor: Any) -> None:
        self.model = model
        self.processor = processor
        self.tokenizer = processor.tokenizer
        self.shares_prefix = True  # whether the questions on a view may share its KV cache
        self._ids: LRUCache[Message, Tensor] = LRUCache(16)  # a picture's views share their token ids

    @classmethod
    def handles(cls, config: Any) -> bool:
        return config.model_type in cls.model_types

    @classmethod
    def limitation(cls, config: Any) -> str | None:
        """Why vlmcd cannot run this particular member of the family, if it cannot."""
        return None

    @classmethod
    def patches(cls, config: Any) -> int:
        """How many vectors the vision encoder makes of one view, without tiling."""
        return (config.vision_config.image_size // config.vision_config.patch_size) ** 2

    @classmethod
    def view_tokens(cls, config: Any) -> int:
        """How many image tokens the bridge makes of one view, without tiling."""
        return cls.patches(config) // getattr(config, "scale_factor", 1) ** 2

    @property
    def placeholder(self) -> int:
        return self.model.config.image_token_id

    @property
    def encoder(self) -> Any:
        return self.model.model.vision_tower

    @cached_property
    def bridge(self) -> nn.Module:
        """The modules between the vision encoder and the language model. Debiasing trains these."""
        return self.model.model.multi_modal_projector

    @cached_property
    def decoder(self) -> Decoder:
        """We call the language model directly, since the whole model may store one stream's positions."""
        return self.decoder_class(self.model.model.language_model, self.model.lm_head)

    def encode(self, pixels: Pixels) -> Tensor:
        """Runs the vision encoder, but not the bridge. The views of a batch follow on the first axis."""
        tiles = pixels["pixel_values"].flatten(0, -4)
        return self.encoder(tiles.to(self.encoder.device, self.encoder.dtype)).last_hidden_state

    def preprocess(self, picture: Image.Image, tiling: bool) -> Pixels:
        options = self.processor_options | dict.fromkeys(self.tiling_options, tiling)
        return dict(self.processor.image_processor(images=[picture], return_tensors="pt", **options))

    def layout(self, pixels: Pixels) -> Layout:
        return None

    def places(self, size: tuple[int, int], layout: Layout) -> Tensor:
        """Where each image token lies in a photo of this width and height. See `geometry`."""
        return square_places(self.view_tokens(self.model.config))

    def planes(self, pixels: Pixels) -> Tensor:
        """The whole normalised picture, [3, height, width]."""
        return pixels["pixel_values"].flatten(0, -4)[-1]

    def shown(self, pixels: Pixels) -> Image.Image:
        """Undoes the normalisation, to show the picture as the model got it."""
        source = self.processor.image_processor
        mean, std = torch.tensor(source.image_mean), torch.tensor(source.image_std)
        rgb = self.planes(pixels).permute(1, 2, 0) * std + mean
        return Image.fromarray((rgb * 255).round().clamp(0, 255).byte().contiguous().numpy())

    def run_bridge(self, hidden: Tensor, text: str, bridge: nn.Module) -> Tensor:
        weight = next(bridge.parameters())
        return bridge(hidden.to(weight.device, weight.dtype))

    def arrange(self, tokens: Tensor, layout: Layout) -> Tensor:
        """Puts the bridge's output for one view in the prompt's order, as [tokens, width]."""
        return tokens.flatten(0, -2)

    def bridged(self, views: Sequence[Features], text: str, bridge: nn.Module) -> list[Tensor]:
        """The image tokens of views of one shape. The bridge is the model's own, or an adapted copy."""
        parts = self.run_bridge(torch.cat([view.hidden for view in views]), text, bridge).chunk(len(views))
        return [self.arrange(part, view.layout).clone() for part, view in zip(parts, views, strict=True)]

    def image_tokens(self, features: Features, text: str, bridge: nn.Module) -> Tensor:
        return self.bridged([features], text, bridge)[0]

    def prompt(
        self,
        image_tokens: Tensor | None,
        layout: Layout,
        text: str,
        system: str | None = None,
        history: History = (),
    ) -> Prompt:
        """Embeds a message and fills in its image tokens. Without any, the message has no picture.

        Image tokens that are several times the model's width also hold features for its first layers.
        """
        system = system and self.as_plain_text(system)
        history = tuple((self.as_plain_text(asked), self.as_plain_text(said)) for asked, said in history)
        message = Message(self.as_plain_text(text), system, image_tokens is not None, layout, history)
        if message not in self._ids:
            self._ids[message] = torch.tensor(self.token_ids(message))
        ids = self._ids[message]
        embedding = self.model.get_input_embeddings()
        places = (ids == self.placeholder).nonzero()[:, 0]
        embeds = embedding(ids.index_fill(0, places, 0).to(embedding.weight.device))
        deep = None
        picture = (int(places[0]), int(places[-1]) + 1) if len(places) else (0, 0)
        parts = PromptParts(places, last=len(ids) - 1)
        if image_tokens is not None:
            layers = image_tokens.to(embeds).unflatten(1, (-1, embeds.shape[1]))
            places = places.to(embeds.device)
            embeds = embeds.index_copy(0, places, layers[:, 0])
            if layers.shape[1] > 1:
                deep = layers.new_zeros(picture[1], *layers.shape[1:]).index_copy(0, places, layers)[:, 1:]
        two_way = self.two_way(picture, len(ids))
        sees_question = self.bridge_reads_text or two_way[1] > picture[1]
        shared = min(picture[1], len(ids) - 1) if self.shares_prefix and not sees_question else 0
        positions = self.positions(ids, layout)
        return Prompt(tuple(ids.tolist()), embeds, positions, parts, shared, two_way=two_way, deep=deep)

    def two_way(self, picture: tuple[int, int], length: int) -> tuple[int, int]:
        """The span of a prompt that attends both ways, given the span of its image tokens."""
        return 0, 0

    def positions(self, ids: Tensor, layout: Layout) -> Tensor:
        return torch.arange(len(ids))

    def chat(self, message: Message) -> str:
        """The message inside the model's own chat template."""
        texts = [*chain.from_iterable(message.history), message.text]
        contents = [[{"type": "text", "text": text}] for text in texts]
        if message.has_picture:
            contents[0].insert(0, {"type": "image"})
        turns: list[dict[str, Any]] = [
            {"role": role, "content": each} for role, each in zip(cycle(["user", "assistant"]), contents)
        ]
        if message.system:
            content = message.system if self.system_as_string else [{"type": "text", "text": message.system}]
            turns.insert(0, {"role": "system", "content": content})
        return self.processor.apply_chat_template(
            turns, add_generation_prompt=True, tokenize=False, **self.template_options
        )

    def placeholders(self, layout: Layout) -> str:
        """The text that the processor puts in place of the template's single image token."""
        return self.processor.image_token * self.view_tokens(self.model.config)

    def lacks_start(self, prompt: str) -> bool:
        """Whether the tokenizer should add the start token. Some templates already write it."""
        return not (self.tokenizer.bos_token and prompt.startswith(self.tokenizer.bos_token))

    def processed(self, picture: Image.Image, text: str) -> Any:
        """The whole model's inputs as its own processor makes them, to check ours against."""
        prompt = self.chat(Message(text))
        options = dict.fromkeys(self.tiling_options, False)
        options |= {} if self.lacks_start(prompt) else {"add_special_tokens": False}
        return self.processor(images=[picture], text=[prompt], return_tensors="pt", **options)

    def token_ids(self, message: Message) -> list[int]:
        """The whole prompt, with one placeholder for each image token."""
        prompt = self.chat(message)
        if message.has_picture:
            prompt = prompt.replace(self.processor.image_token, self.placeholders(message.layout))
        return self.tokenizer(prompt, add_special_tokens=self.lacks_start(prompt))["input_ids"]

    def text_tokens(self, text: str) -> list[int]:
        """The tokens of a prompt that has this text and no picture."""
        return self.token_ids(Message(self.as_plain_text(text), has_picture=False))

    @cached_property
    def end_tokens(self) -> list[int]:
        configured = self.model.generation_config.eos_token_id
        ends = [*configured] if isinstance(configured, list) else [configured]
        ends += [self.tokenizer.eos_token_id, self.tokenizer.get_added_vocab().get(self.turn_end)]
        return [token for token in dict.fromkeys(ends) if token is not None]

    @property
    def depth(self) -> int:
        return self.model.config.get_text_config().num_hidden_layers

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
