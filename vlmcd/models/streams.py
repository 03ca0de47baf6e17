"""Prefilling prompts and advancing batches of streams, for causal language models."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import DynamicCache

KeysValues = list[tuple[Tensor, Tensor]]  # for each layer, two of [streams, heads, tokens, head width]


@dataclass(frozen=True)
class Prompt:
    embeds: Tensor  # [tokens, width]
    positions: Tensor  # [tokens], or [axes, tokens]
    shared: int  # this many leading tokens have keys that no question changes
    opening: tuple[int, ...] = ()  # the answer's tokens that are already written


@dataclass(frozen=True)
class Stream:
    """A prefilled prompt. It is never changed, so any number of answers can start from it."""

    logits: Tensor  # [vocabulary], float32, on the CPU
    prefix: KeysValues  # shared with other questions on the same view
    rest: KeysValues
    next_position: int


def size_of(keys_values: KeysValues) -> int:
    return sum(keys.nbytes + values.nbytes for keys, values in keys_values)


def contents(cache: Any) -> KeysValues:
    return [(layer.keys, layer.values) for layer in cache.layers]


def length_of(keys_values: KeysValues) -> int:
    return keys_values[0][0].shape[2] if keys_values else 0


def stacked(rows: Sequence[Iterable[tuple[Tensor, Tensor]]]) -> Any:
    """One cache for all rows, the shorter ones padded on the left. Layer by layer, to spare a second copy."""

    def stack(parts: Sequence[Tensor]) -> Tensor:
        length = max(part.shape[2] for part in parts)
        return torch.cat([pad(part, (0, 0, length - part.shape[2], 0)) for part in parts])

    return DynamicCache(tuple(map(stack, zip(*layer, strict=True))) for layer in zip(*rows, strict=True))


def whole(stream: Stream) -> Iterator[tuple[Tensor, Tensor]]:
    if not stream.prefix:
        return iter(stream.rest)
    layers = zip(stream.prefix, stream.rest, strict=True)
    return ((torch.cat([a[0], b[0]], 2), torch.cat([a[1], b[1]], 2)) for a, b in layers)


def row_of(cache: Any, row: int, start: int = 0) -> KeysValues:
    """A copy, so that one stream does not keep its whole batch alive."""
    return [(k[row, None, :, start:].clone(), v[row, None, :, start:].clone()) for k, v in contents(cache)]


class Decoder:
    def __init__(self, language_model: Any, head: Any) -> None:
        self.language_model, self.head = language_model, head

    def run(self, embeds: Tensor, positions: Tensor, cache: Any, mask: Tensor | None = None) -> Tensor:
        """[streams, tokens, width] -> the last hidden states, alike. Positions are [..., streams, tokens]."""
        return self.language_model(
            inputs_embeds=embeds,
            position_ids=positions.to(embeds.device),
            attention_mask=None if mask is None else mask.to(embeds.device),
            cache=cache,
            use_cache=cache is not None,
        ).last_hidden_state

    def prompt_mask(self, prompt: Prompt, following: int) -> Tensor | None:
        """Who attends to whom among a prompt and the tokens after it. None is each to those before it."""
        return None

    def embed(self, tokens: Sequence[int]) -> Tensor:
        embedding = self.language_model.get_input_embeddings()
        return embedding(torch.tensor(tokens, dtype=torch.long, device=embedding.weight.device))

    def logits(self, hidden: Tensor) -> Tensor:
        return self.head(hidden).float().cpu()

    def prefix(self, prompt: Prompt) -> KeysValues:
        if not prompt.shared:
            return []
        cache = DynamicCache()
        self.run(prompt.embeds[None, : prompt.shared], prompt.positions[..., None, : prompt.shared], cache)
        return contents(cache)

    def with_opening(self, prompt: Prompt) -> Prompt:
        """The prompt and its opening, as one run of tokens."""
        following = torch.arange(len(prompt.opening)) + prompt.positions.max() + 1
        positions = torch.cat([prompt.positions, following.expand(*prompt.positions.shape[:-1], -1)], -1)
        embeds = torch.cat([prompt.embeds, self.embed(prompt.opening)])
        return replace(prompt, embeds=embeds, positions=positions, opening=())

    def prefill(self, prompts: Sequence[Prompt], prefixes: Sequence[KeysValues]) -> list[Stream]:
        """Reads what follows each prefix. The prompts have one length, so nothing is padded."""
        start, cache = prompts[0].shared, stacked(prefixes)
        mask = self.prompt_mask(prompts[0], len(prompts[0].opening))
        prompts = [self.with_opening(prompt) for prompt in prompts]
        embeds = torch.stack([prompt.embeds[start:] for prompt in prompts])
        positions = torch.stack([prompt.positions[..., start:] for prompt in prompts], dim=-2)
        logits = self.logits(self.run(embeds, positions, cache, mask)[:, -1])
        return [
            Stream(
                logits[row].clone(), prefixes[row], row_of(cache, row, start), int(prompt.positions.max()) + 1
            )
            for row, prompt in enumerate(prompts)
        ]

    def join(self, streams: Sequence[Stream]) -> "Batch":
        return Batch(self, streams)

    def text_logits(self, prompt: Prompt, tokens: Sequence[int]) -> Tensor:
        """The logits [tokens, vocabulary] that predict each of these after the prompt, with gradients."""
        mask = self.prompt_mask(prompt, len(tokens) - 1)
        prompt = self.with_opening(replace(prompt, opening=tuple(tokens[:-1])))
        hidden = self.run(prompt.embeds[None], prompt.positions[..., None, :], None, mask)
        return self.logits(hidden[0, -len(tokens) :])


class Batch:
    """Streams that advance together, each with its own rows of one cache."""

    def __init__(self, decoder: Decoder, streams: Sequence[Stream]) -> None:
        lengths = torch.tensor([length_of(stream.prefix) + length_of(stream.rest) for stream in streams])
        self.decoder, self.cache = decoder, stacked([whole(stream) for stream in streams])
        self.padding = lengths.max() - lengths
        self.positions = torch.tensor([stream.next_position for stream in streams])

    def keep(self, rows: Sequence[int]) -> None:
        if list(rows) != list(range(len(self.positions))):
            kept = torch.tensor(rows)
            self.cache.reorder_cache(kept)
            self.padding, self.positions = self.padding[kept], self.positions[kept]

    def step(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        """Keeps these rows, feeds each its token, and returns the hidden states [rows, width]."""
        self.keep(rows)
        mask = None
        if self.padding.any():
            mask = torch.arange(self.cache.get_seq_length() + 1) >= self.padding[:, None]
        hidden = self.decoder.run(
            self.decoder.embed(tokens)[:, None], self.positions[:, None], self.cache, mask
        )
        self.positions = self.positions + 1
        return hidden[:, 0]
