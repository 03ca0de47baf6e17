"""Reading prompts and advancing batches of streams, for causal language models."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from vlmcd.models.decoder.kv_cache import KeysValues, joined, length_of, row_of, stacked
from vlmcd.models.decoder.masks import attention_mask


@dataclass(frozen=True)
class Prompt:
    embeds: Tensor  # [tokens, width]
    positions: Tensor  # [tokens], or [axes, tokens]
    shared: int  # this many leading tokens have keys that no question changes
    opening: tuple[int, ...] = ()  # the answer's tokens that are already written
    two_way: tuple[int, int] = (0, 0)  # the span of tokens that also attend to later ones in it
    deep: Tensor | None = None  # [shared tokens, layers, width], added to the first layers' outputs
    is_image: Tensor | None = None  # [tokens], without the opening

    @property
    def length(self) -> int:
        return len(self.embeds) + len(self.opening)


@dataclass(frozen=True)
class Stream:
    """A prefilled prompt. It is never changed, so any number of answers can start from it."""

    logits: Tensor  # [vocabulary], float32
    prefix: KeysValues  # shared with other questions on the same view
    rest: KeysValues
    next_position: int

    @property
    def length(self) -> int:
        return length_of(self.prefix) + length_of(self.rest)


class StreamBatch(ABC):
    """Streams that advance together, each with its own row of one cache."""

    @abstractmethod
    def step(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        """Keeps these rows (one may repeat), feeds each its token, and gives hidden states [rows, width]."""

    def start(self, rows: Sequence[int], tokens: Sequence[int]) -> Callable[[], Tensor]:
        """Begins a step, if the device can run it by itself. Call the result before the next step."""
        return partial(self.step, rows, tokens)


class Decoder:
    def __init__(self, language_model: Any, head: Any) -> None:
        self.language_model, self.head = language_model, head

    def run(self, embeds: Tensor, positions: Tensor, cache: Any, mask: Any, **more: Any) -> Tensor:
        """[streams, tokens, width] -> the last hidden states, alike. Positions are [..., streams, tokens]."""
        return self.language_model(
            inputs_embeds=embeds,
            position_ids=positions.to(embeds.device),
            attention_mask=mask,
            cache=cache,
            use_cache=cache is not None,
            **more,
        ).last_hidden_state

    def embed(self, tokens: Sequence[int]) -> Tensor:
        embedding = self.language_model.get_input_embeddings()
        return embedding(torch.tensor(tokens, dtype=torch.long, device=embedding.weight.device))

    def logits(self, hidden: Tensor) -> Tensor:
        """They stay on a CUDA GPU. Apple's shares the CPU's memory, and lacks some of its operations."""
        logits = self.head(hidden).float()
        return logits.cpu() if logits.is_mps else logits

    def with_opening(self, prompt: Prompt) -> Prompt:
        """The prompt and its opening, as one run of tokens."""
        if not prompt.opening:
            return prompt
        following = torch.arange(len(prompt.opening)) + prompt.positions.max() + 1
        positions = torch.cat([prompt.positions, following.expand(*prompt.positions.shape[:-1], -1)], -1)
        embeds = torch.cat([prompt.embeds, self.embed(prompt.opening)])
        return replace(prompt, embeds=embeds, positions=positions, opening=())

    def read(self, prompts: Sequence[Prompt], cache: Any, known: Sequence[int]) -> list[Tensor]:
        """Each prompt's hidden states after its `known` tokens, which the cache holds padded on the left.

        What is new is padded on the right, where no real token attends to it.
        """
        cached, pairs = max(known), list(zip(prompts, known, strict=True))
        embeds = pad_sequence([prompt.embeds[start:] for prompt, start in pairs], batch_first=True)
        length = embeds.shape[1]
        positions = [pad(p.positions[..., start:], (0, length + start - p.length)) for p, start in pairs]
        mask, deep = None, {}
        if min(known) < cached or any(prompt.two_way[1] > start for prompt, start in pairs):
            starts = torch.tensor([cached - start for start in known], device=embeds.device)
            two_way = torch.tensor([p.two_way for p in prompts], device=embeds.device) + starts[:, None]
            queries = torch.arange(cached, cached + length, device=embeds.device)
            mask = attention_mask(self.language_model, queries, cached + length, starts, two_way)
        if any(prompt.deep is not None and not start for prompt, start in pairs):
            deep = deep_stack(prompts, embeds)
        hidden = self.run(embeds, torch.stack(positions, -2), cache, mask, **deep)
        return [row[: prompt.length - start] for row, (prompt, start) in zip(hidden, pairs, strict=True)]

    def prefill(self, prompts: Sequence[Prompt], prefixes: Sequence[KeysValues]) -> list[Stream]:
        """Reads the prompts in one call. Either all come with the keys of their shared tokens, or none."""
        prompts = [self.with_opening(prompt) for prompt in prompts]
        cache, known = stacked(prefixes), [length_of(prefix) for prefix in prefixes]
        logits = self.logits(torch.stack([hidden[-1] for hidden in self.read(prompts, cache, known)]))
        streams = []
        for row, prompt in enumerate(prompts):
            start = max(known) - known[row]
            prefix = prefixes[row] or row_of(cache, row, start, start + prompt.shared)
            rest = row_of(cache, row, start + prompt.shared, start + prompt.length)
            streams.append(Stream(logits[row].clone(), prefix, rest, int(prompt.positions.max()) + 1))
        return streams

    def join(self, streams: Sequence[Stream]) -> StreamBatch:
        return GrowingBatch(self, streams)

    def answer_states(self, prompts: Sequence[Prompt]) -> list[Tensor]:
        """For each prompt, the hidden states that predict each token of its opening and the next one."""
        hidden = self.read([self.with_opening(prompt) for prompt in prompts], None, [0] * len(prompts))
        return [row[len(prompt.embeds) - 1 :] for row, prompt in zip(hidden, prompts, strict=True)]

    def text_logits(self, prompt: Prompt, tokens: Sequence[int]) -> Tensor:
        """The logits [tokens, vocabulary] that predict each of these after the prompt, with gradients."""
        return self.logits(self.answer_states([replace(prompt, opening=tuple(tokens[:-1]))])[0])


def deep_stack(prompts: Sequence[Prompt], embeds: Tensor) -> dict[str, Any]:
    """The language model's arguments for vision features that enter its first layers. Text adds zeros."""
    rows = {row: prompt.deep for row, prompt in enumerate(prompts) if prompt.deep is not None}
    added = embeds.new_zeros(next(iter(rows.values())).shape[1], *embeds.shape)
    for row, deep in rows.items():
        added[:, row, : len(deep)] = deep.transpose(0, 1)
    everywhere = embeds.new_ones(embeds.shape[:2], dtype=torch.bool)
    return {"visual_pos_masks": everywhere, "deepstack_visual_embeds": list(added.flatten(1, 2))}


class GrowingBatch(StreamBatch):
    """A batch whose cache grows by one token at each step."""

    def __init__(self, decoder: Decoder, streams: Sequence[Stream]) -> None:
        lengths = torch.tensor([stream.length for stream in streams])
        self.decoder, self.cache = decoder, stacked([joined(one.prefix, one.rest) for one in streams])
        self.starts = lengths.max() - lengths
        self.positions = torch.tensor([stream.next_position for stream in streams])

    def step(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        if list(rows) != list(range(len(self.starts))):
            kept = torch.tensor(rows)
            self.cache.reorder_cache(kept)
            self.starts, self.positions = self.starts[kept], self.positions[kept]
        embeds, used, mask = self.decoder.embed(tokens)[:, None], self.cache.get_seq_length(), None
        if self.starts.any():
            query, starts = torch.tensor([used], device=embeds.device), self.starts.to(embeds.device)
            mask = attention_mask(self.decoder.language_model, query, used + 1, starts)
        hidden = self.decoder.run(embeds, self.positions[:, None], self.cache, mask)
        self.positions = self.positions + 1
        return hidden[:, 0]
