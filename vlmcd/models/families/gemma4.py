"""Gemma 4 E2B and E4B. They keep a picture's shape, and each token has an extra embedding for every layer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from vlmcd.models.decoder.streams import Decoder, Prompt
from vlmcd.models.families.gemma import GemmaFamily
from vlmcd.models.family import Layout, Pixels
from vlmcd.models.geometry import cells, from_patches

MOST_TOKENS = 280  # for a view, in the published processors


def with_layer_embeddings(language_model: Any, embeds: Tensor, tokens: Sequence[int]) -> Tensor:
    """Appends each token's embeddings for the layers to its usual one, so that they are batched with it."""
    ids = torch.tensor(tokens, dtype=torch.long, device=embeds.device)
    return torch.cat([embeds, language_model.embed_tokens_per_layer(ids).to(embeds.device)], -1)


class Gemma4Decoder(Decoder):
    fits_a_fixed_cache = False  # its two kinds of layer have heads of different widths

    @property
    def cached_depth(self) -> int:
        return self.language_model.first_kv_shared_layer_idx  # the later layers reuse earlier keys

    def embed(self, tokens: Sequence[int]) -> Tensor:
        return with_layer_embeddings(self.language_model, super().embed(tokens), tokens)

    def forward(self, embeds: Tensor, cache: Any = None, **arguments: Any) -> Tensor:
        usual, for_layers = embeds.tensor_split([self.language_model.config.hidden_size], -1)
        for_layers = for_layers.unflatten(-1, (len(self.layers), -1))
        return super().forward(usual, cache, per_layer_inputs=for_layers, **arguments)


class Gemma4(GemmaFamily):
    name = "Gemma 4"
    model_types = ("gemma4",)
    decoder_class = Gemma4Decoder
    encoder_inputs = "pixel_values", "image_position_ids"
    turn_end = "<turn|>"
    system_as_string = True  # the first published template would print a list of parts as Python does

    @classmethod
    def limitation(cls, config: Any) -> str | None:
        text = config.text_config
        if config.vision_config is None:
            return "it has no vision encoder"
        if text.use_bidirectional_attention or not text.hidden_size_per_layer_input:
            return "of Gemma 4, only E2B and E4B are supported, as the larger ones mask a picture differently"
        return None

    @classmethod
    def patches(cls, config: Any) -> int:
        return MOST_TOKENS  # the encoder itself pools its patches

    @cached_property
    def bridge(self) -> nn.Module:
        return self.model.model.embed_vision

    def preprocess(self, picture: Image.Image, tiling: bool) -> Pixels:
        """Drops the processor's padding, which the encoder would compute and then mask."""
        pixels = super().preprocess(picture, tiling)
        is_real = pixels["image_position_ids"][0, :, 0] >= 0
        return {name: pixels[name][:, is_real] for name in self.encoder_inputs}

    def layout(self, pixels: Pixels) -> Layout:
        """The rows and columns of image tokens."""
        columns, rows = (pixels["image_position_ids"][0, -1] + 1).tolist()
        pool = self.model.config.vision_config.pooling_kernel_size
        return rows // pool, columns // pool

    def planes(self, pixels: Pixels) -> Tensor:
        columns = int(pixels["image_position_ids"][0, -1, 0]) + 1
        return from_patches(pixels["pixel_values"][0].unflatten(0, (-1, columns)))

    def places(self, size: tuple[int, int], layout: Layout) -> Tensor:
        return cells(*layout)

    def encode(self, pixels: Pixels) -> Tensor:
        patches = pixels["pixel_values"].to(self.encoder.device, self.encoder.dtype)
        return self.encoder(patches, pixels["image_position_ids"].to(patches.device)).last_hidden_state

    def prompt(self, *arguments: Any, **keywords: Any) -> Prompt:
        """An image token gets the layer embeddings of the padding token."""
        prompt = super().prompt(*arguments, **keywords)
        padding = self.model.config.text_config.pad_token_id
        tokens = [padding if token == self.placeholder else token for token in prompt.tokens]
        return replace(
            prompt, embeds=with_layer_embeddings(self.decoder.language_model, prompt.embeds, tokens)
        )

    def placeholders(self, layout: Layout) -> str:
        return self.processor.replace_image_token({"num_soft_tokens_per_image": [layout[0] * layout[1]]}, 0)
