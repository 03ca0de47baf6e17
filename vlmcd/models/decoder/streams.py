"""Prefills prompts and advances batches of streams, for causal language models."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from vlmcd.methods.probes import Head, Probe, States, Tap
from vlmcd.models.decoder.kv_cache import KeysValues, TokenSpan, joined, length_of, rows_of, stacked
from vlmcd.models.decoder.masks import attention_mask
from vlmcd.models.decoder.probing import ProbedRow, PromptParts, probing

FINAL_NORMS = "norm", "embedding_norm", "decoder.final_layer_norm"  # their names in our language models


@dataclass(frozen=True)
class Prompt:
    tokens: tuple[int, ...]  # with a placeholder for each image token
    embeds: Tensor  # [tokens, width]
    positions: Tensor  # [tokens], or [axes, tokens]
    parts: PromptParts
    shared: int  # the keys of this many leading tokens are the same for every question
    opening: tuple[int, ...] = ()  # the answer's tokens that are already written
    two_way: tuple[int, int] = (0, 0)  # the span of tokens that also attend to later ones in it
    deep: Tensor | None = None  # [shared tokens, layers, width], added to the first layers' outputs
    probe: Probe = field(default_factory=Probe)

    @property
    def length(self) -> int:
        return len(self.embeds) + len(self.opening)

    def without_last(self, count: int) -> "Prompt":
        kept = len(self.embeds) - count
        tokens, embeds, positions = self.tokens[:kept], self.embeds[:kept], self.positions[..., :kept]
        return replace(
            self, tokens=tokens, embeds=embeds, positions=positions, parts=replace(self.parts, last=kept - 1)
        )


@dataclass(frozen=True)
class Stream:
    """A prefilled prompt. It is never changed, so any number of answers can start from it."""

    logits: Tensor  # [vocabulary], float32
    prefix: KeysValues  # shared with other questions on the same view
    rest: KeysValues
    next_position: int
    parts: PromptParts
    probe: Probe = field(default_factory=Probe)
    tapped: Mapping[Tap, Tensor] = field(default_factory=dict)

    @property
    def length(self) -> int:
        return length_of(self.prefix) + length_of(self.rest)


class StreamBatch(ABC):
    """Streams that advance together, each with its own row of one KV cache."""

    tapped: Sequence[Mapping[Tap, Tensor]] = ()  # for each row of the last step, if any stream has a probe

    @abstractmethod
    def step(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        """Keeps these rows (one may repeat), feeds each its token, and gives hidden states [rows, width]."""

    def start(self, rows: Sequence[int], tokens: Sequence[int]) -> Callable[[], Tensor]:
        """Like `step`, but a GPU may run it in the background. Call the result before the next step."""
        return partial(self.step, rows, tokens)


class Decoder:
    """A language model and its output head."""

    # Whether tokens affect each other only through masked attention, as a tree of prompts needs.
    supports_prompt_trees = True
    # Whether all layers cache keys and values of one shape, as the CUDA graphs need.
    fits_a_fixed_cache = True

    def __init__(self, language_model: Any, head: Any) -> None:
        self.language_model, self.head = language_model, head

    @cached_property
    def layers(self) -> nn.ModuleList:
        return next(module for module in self.language_model.modules() if isinstance(module, nn.ModuleList))

    @cached_property
    def heads(self) -> tuple[Head, ...]:
        return tuple(product(self.attention_layers, range(self.language_model.config.num_attention_heads)))

    @cached_property
    def final_norm(self) -> nn.Module:
        return next(module for name, module in self.language_model.named_modules() if name in FINAL_NORMS)

    @cached_property
    def attention_layers(self) -> list[int]:
        """The layers that have attention heads. In most models that is all of them."""
        return [index for index, layer in enumerate(self.layers) if hasattr(layer, "self_attn")]

    @property
    def cached_depth(self) -> int:
        """How many of the first layers write to the KV cache. Any later layers reuse their keys."""
        return len(self.layers)

    def cache_of(self, rows: Sequence[Iterable[tuple[Tensor, Tensor]]]) -> Any:
        return stacked(rows)

    def rows_of(self, cache: Any, spans: Sequence[TokenSpan]) -> list[KeysValues]:
        return rows_of(cache, spans)

    def whole(self, stream: Stream) -> Iterable[tuple[Tensor, Tensor]]:
        """What the cache holds of a stream, with its prefix and its rest joined."""
        return joined(stream.prefix, stream.rest)

    def run(
        self,
        embeds: Tensor,
        positions: Tensor,
        cache: Any,
        mask: Any,
        probed: Sequence[ProbedRow] = (),
        **more: Any,
    ) -> Tensor:
        """Embeddings to last hidden states, both [streams, tokens, width].

        Positions are [..., streams, tokens]. `probed` has an entry for every row, or is empty.
        """
        if probed:
            with probing(self.language_model.config, self.layers, probed) as arguments:
                return self.run(embeds, positions, cache, mask, **more, **arguments)
        positions = positions.to(embeds.device)
        return self.forward(embeds, position_ids=positions, attention_mask=mask, cache=cache, **more)

    def forward(self, embeds: Tensor, cache: Any = None, **arguments: Any) -> Tensor:
        use_cache = cache is not None
        return self.language_model(
            inputs_embeds=embeds, cache=cache, use_cache=use_cache, **arguments
        ).last_hidden_state

    def embed(self, tokens: Sequence[int]) -> Tensor:
        embedding = self.language_model.get_input_embeddings()
        return embedding(torch.tensor(tokens, dtype=torch.long, device=embedding.weight.device))

    def logits(self, hidden: Tensor) -> Tensor:
        """Logits stay on a CUDA GPU. On Apple's they move to the CPU, as MPS lacks some operations."""
        logits = self.head(hidden.unsqueeze(-2)).squeeze(-2).float()  # a user's hook expects a token axis
        return logits.cpu() if logits.is_mps else logits

    def early_exit(self, states: Tensor) -> Tensor:
        """Treats a layer's output as if that layer were the last. Its logits are the logit lens."""
        return self.final_norm(states.to(next(self.final_norm.parameters()).device))

    def with_probe(self, stream: Stream, probe: Probe) -> Stream:
        """Gives a stream that was prefilled with a merged probe its own probe, and that probe's logits."""
        if probe.layer is None:
            return replace(stream, probe=probe)
        (logits,) = self.logits(self.early_exit(stream.tapped[States((probe.layer,))]))
        return replace(stream, probe=probe, logits=logits)

    def with_opening(self, prompt: Prompt) -> Prompt:
        """The prompt and its opening, as one run of tokens."""
        if not prompt.opening:
            return prompt
        following = torch.arange(len(prompt.opening)) + prompt.positions.max() + 1
        positions = torch.cat([prompt.positions, following.expand(*prompt.positions.shape[:-1], -1)], -1)
        embeds = torch.cat([prompt.embeds, self.embed(prompt.opening)])
        tokens = prompt.tokens + prompt.opening
        return replace(prompt, tokens=tokens, embeds=embeds, positions=positions, opening=())

    def read(
        self, prompts: Sequence[Prompt], cache: Any, known: Sequence[int]
    ) -> tuple[list[Tensor], list[ProbedRow]]:
        """Each prompt's hidden states after its `known` tokens, and what its taps recorded.

        The KV cache holds the known tokens, padded on the left. The new ones are padded on the right, where
        no real token attends to the padding.
        """
        cached = max(known)
        pairs = list(zip(prompts, known, strict=True))
        rows = [ProbedRow(p.probe, p.parts, cached - start, start, p.length - start) for p, start in pairs]
        probed = rows if any(prompt.probe for prompt in prompts) else []
        embeds = pad_sequence([prompt.embeds[start:] for prompt, start in pairs], batch_first=True)
        length = embeds.shape[1]
        positions = [pad(p.positions[..., start:], (0, length + start - p.length)) for p, start in pairs]
        mask = None
        if probed or min(known) < cached or any(prompt.two_way[1] > start for prompt, start in pairs):
            starts = torch.tensor([row.padding for row in rows], device=embeds.device)
            two_way = torch.tensor([p.two_way for p in prompts], device=embeds.device) + starts[:, None]
            queries = torch.arange(cached, cached + length, device=embeds.device)
            mask = attention_mask(self.language_model, queries, cached + length, starts, two_way)
        reads_deep = any(prompt.deep is not None and not start for prompt, start in pairs)
        deep = deep_stack(prompts, embeds) if reads_deep else {}
        hidden = self.run(embeds, torch.stack(positions, -2), cache, mask, probed, **deep)
        return [states[: row.new] for states, row in zip(hidden, rows, strict=True)], rows

    def prefill(self, prompts: Sequence[Prompt], prefixes: Sequence[KeysValues]) -> list[Stream]:
        """Reads the prompts in one call. `prefixes` caches their shared tokens, for all of them or none."""
        prompts = [self.with_opening(prompt) for prompt in prompts]
        cache = self.cache_of(prefixes)
        hidden, rows = self.read(prompts, cache, [length_of(prefix) for prefix in prefixes])
        logits = self.logits(torch.stack([states[-1] for states in hidden]))
        spans = []  # of each stream's prefix, unless it came with one, and of its rest
        for index, (prompt, row) in enumerate(zip(prompts, rows, strict=True)):
            shared_end = row.padding + prompt.shared
            spans.append((index, shared_end if prefixes[index] else row.padding, shared_end))
            spans.append((index, shared_end, row.padding + prompt.length))
        parts = self.rows_of(cache, spans)
        streams = []
        for index, (prompt, row) in enumerate(zip(prompts, rows, strict=True)):
            stream = Stream(
                logits[index].clone(),
                prefix=prefixes[index] or parts[2 * index],
                rest=parts[2 * index + 1],
                next_position=int(prompt.positions.max()) + 1,
                parts=prompt.parts,
                probe=prompt.probe,
                tapped=row.tapped(),
            )
            streams.append(stream)
        return streams

    def join(self, streams: Sequence[Stream]) -> StreamBatch:
        probed = any(stream.probe for stream in streams)
        return ProbedBatch(self, streams) if probed else GrowingBatch(self, streams)

    def answer_states(self, prompts: Sequence[Prompt]) -> list[Tensor]:
        """For each prompt, the hidden states that predict each token of its opening and the next one."""
        hidden, _ = self.read([self.with_opening(prompt) for prompt in prompts], None, [0] * len(prompts))
        return [states[prompt.parts.last :] for states, prompt in zip(hidden, prompts, strict=True)]


def deep_stack(prompts: Sequence[Prompt], embeds: Tensor) -> dict[str, Any]:
    """The language model's arguments for vision features that enter its first layers. Text adds zeros."""
    rows = {row: prompt.deep for row, prompt in enumerate(prompts) if prompt.deep is not None}
    added = embeds.new_zeros(next(iter(rows.values())).shape[1], *embeds.shape)
    for row, deep in rows.items():
        added[:, row, : len(deep)] = deep.transpose(0, 1)
    everywhere = embeds.new_ones(embeds.shape[:2], dtype=torch.bool)
    return {"visual_pos_masks": everywhere, "deepstack_visual_embeds": list(added.flatten(1, 2))}


class GrowingBatch(StreamBatch):
    """A batch whose KV cache grows by one token at each step."""

    def __init__(self, decoder: Decoder, streams: Sequence[Stream]) -> None:
        lengths = torch.tensor([stream.length for stream in streams])
        self.decoder = decoder
        self.cache = decoder.cache_of([decoder.whole(stream) for stream in streams])
        self.starts = lengths.max() - lengths
        self.positions = torch.tensor([stream.next_position for stream in streams])

    def step(self, rows: Sequence[int], tokens: Sequence[int], probed: Sequence[ProbedRow] = ()) -> Tensor:
        if list(rows) != list(range(len(self.starts))):
            kept = torch.tensor(rows)
            self.cache.reorder_cache(kept)
            self.starts, self.positions = self.starts[kept], self.positions[kept]
        embeds = self.decoder.embed(tokens)[:, None]
        mask = None
        if probed or self.starts.any():
            used = self.cache.get_seq_length()
            query = torch.tensor([used], device=embeds.device)
            mask = attention_mask(self.decoder.language_model, query, used + 1, self.starts.to(embeds.device))
        hidden = self.decoder.run(embeds, self.positions[:, None], self.cache, mask, probed)
        self.positions = self.positions + 1
        return hidden[:, 0]


class ProbedBatch(StreamBatch):
    """A batch with taps or edits. Streams that differ only in what they tap share one row of the KV cache."""

    def __init__(self, decoder: Decoder, streams: Sequence[Stream]) -> None:
        distinct = {id(stream.rest): stream for stream in streams}
        self.decoder = decoder
        self.batch = GrowingBatch(decoder, list(distinct.values()))
        self.streams = list(streams)
        self.cache_rows = [list(distinct).index(id(stream.rest)) for stream in streams]

    def step(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        self.streams = [self.streams[row] for row in rows]
        wanted = [(self.cache_rows[row], token) for row, token in zip(rows, tokens, strict=True)]
        sharing: dict[tuple[int, int], list[Stream]] = {}  # by the row that they continue, and their token
        for key, stream in zip(wanted, self.streams, strict=True):
            sharing.setdefault(key, []).append(stream)
        self.cache_rows = [list(sharing).index(key) for key in wanted]

        used = self.batch.cache.get_seq_length()
        paddings = self.batch.starts.tolist()
        probed = []
        for (parent, _), streams in sharing.items():
            probe = Probe.merged([stream.probe for stream in streams])
            probed.append(ProbedRow(probe, streams[0].parts, paddings[parent], used - paddings[parent], 1))
        hidden = self.batch.step([parent for parent, _ in sharing], [token for _, token in sharing], probed)

        tapped = [row.tapped() for row in probed]
        self.tapped = [tapped[row] for row in self.cache_rows]
        hidden = hidden[self.cache_rows]
        for index, stream in enumerate(self.streams):
            if (layer := stream.probe.layer) is not None:
                hidden[index] = self.decoder.early_exit(self.tapped[index][States((layer,))][0])
        return hidden
