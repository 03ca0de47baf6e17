"""A loaded model as the decoding loop needs it: views in, prefilled streams out, each view encoded once."""

import threading
import time
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from cachetools import LRUCache
from PIL import Image
from torch import Tensor, nn

from vlmcd import progress
from vlmcd.adapters.format import Adapter
from vlmcd.adapters.weights import adapted_bridge, signature
from vlmcd.cases.types import ModelInfo
from vlmcd.errors import VlmcdError
from vlmcd.methods.views import View, add_noise
from vlmcd.models.family import Family, Features, Message
from vlmcd.models.streams import KeysValues, Prompt, Stream, size_of
from vlmcd.settings import Settings

CACHE_BYTES = 512 * 2**20
PROMPTS_PER_VIEW = 2  # a question, and ICD's version of it
STREAMS_PER_PREFILL = 16
OUT_OF_MEMORY = (
    "The model ran out of memory: use fewer views, a shorter answer, a lower precision or a smaller model."
)


@dataclass(frozen=True)
class Source:
    """What a stream starts from."""

    view: View | None  # None: no picture at all
    prompt: str
    adapter: Adapter | None = None
    system: str | None = None  # goes where `Family.system_place` says
    opening: tuple[int, ...] = ()  # the answer's tokens that are already written


@dataclass(frozen=True)
class Encoded:
    features: Features
    picture: Image.Image  # as the model got it
    seconds: float

    def size(self) -> int:
        return self.features.hidden.nbytes + 4 * self.picture.width * self.picture.height


@dataclass(frozen=True)
class Ready:
    stream: Stream
    picture: Image.Image | None
    seconds: float  # what it took from the bare picture, whether or not that was cached


@dataclass(frozen=True)
class Context:
    """A view as the language model has read it, before any question, and the latest questions on it."""

    encoded: Encoded | None
    image_tokens: Tensor | None
    prefix: KeysValues
    seconds: float
    recent: dict[Hashable, Ready] = field(default_factory=dict)

    def size(self) -> int:
        streams = sum(
            size_of(ready.stream.rest) + ready.stream.logits.nbytes for ready in self.recent.values()
        )
        if self.encoded is None or self.image_tokens is None:
            return streams
        return self.encoded.size() + self.image_tokens.nbytes + size_of(self.prefix) + streams


def is_out_of_memory(error: BaseException) -> bool:
    phrases = "out of memory", "can't allocate memory", "failed to allocate memory", "bad_alloc"
    return isinstance(error, MemoryError) or any(phrase in str(error).lower() for phrase in phrases)


def finite(logits: Tensor) -> Tensor:
    if not logits.sum().isfinite():
        raise VlmcdError("The model gave numbers that are not finite: try precision full, or no adapter.")
    return logits


class Backend:
    def __init__(self, family: Family, info: ModelInfo, cache_bytes: int = CACHE_BYTES) -> None:
        self.family, self.info = family, info
        self.signature = signature(family.bridge, family.model.get_input_embeddings())
        self._lock = threading.RLock()
        self._cache: LRUCache[Hashable, Any] = LRUCache(cache_bytes, getsizeof=lambda entry: entry.size())
        self._bridges: LRUCache[Adapter, nn.Module] = LRUCache(2)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around one model call, and never across a yield: a generator may resume on another thread."""
        with self._lock, torch.no_grad():
            try:
                yield
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                self.clear_caches()
                raise OutOfMemory(OUT_OF_MEMORY) from None

    def clear_caches(self) -> None:
        with self._lock:
            self._cache.clear()
            self._bridges.clear()
        torch.cuda.empty_cache()

    def _remember(self, key: Hashable, entry: Encoded | Context) -> None:
        if entry.size() <= self._cache.maxsize:
            self._cache[key] = entry

    def encode(self, view: View) -> Encoded:
        if view.tiling and not self.family.can_tile:
            raise VlmcdError(f"{self.family.name} has no high-resolution tiling: switch that setting off.")
        with self.running():
            if view.identity in self._cache:
                return self._cache[view.identity]
            start = time.perf_counter()
            pixels = self.family.preprocess(view.draw(), view.tiling)
            if view.noise:
                pixels["pixel_values"] = add_noise(pixels["pixel_values"], *view.noise)
            features = Features(self.family.encode(pixels), self.family.layout(pixels))
            encoded = Encoded(features, self.family.shown(pixels), time.perf_counter() - start)
            self._remember(view.identity, encoded)
            return encoded

    def _context_key(self, source: Source) -> Hashable:
        text = source.prompt if self.family.bridge_reads_text else None
        return source.view and source.view.identity, source.adapter, source.system, text

    def _prompt(self, source: Source, encoded: Encoded | None, image_tokens: Tensor | None) -> Prompt:
        prompt = self.family.prompt(
            image_tokens, encoded and encoded.features.layout, source.prompt, source.system
        )
        prompt = replace(prompt, opening=source.opening)
        if (length := len(prompt.embeds) + len(prompt.opening)) >= self.family.context_length:
            raise VlmcdError(
                f"The picture and prompt take {length:,} tokens, and this model reads "
                f"{self.family.context_length:,} at most: shorten the prompt."
            )
        return prompt

    def _context(self, source: Source) -> Context:
        if (context := self._cache.get(self._context_key(source))) is not None:
            return context
        if source.view is None:
            return Context(None, None, [], 0.0)
        encoded, start = self.encode(source.view), time.perf_counter()
        bridge = self.family.bridge
        if source.adapter:
            if source.adapter not in self._bridges:
                self._bridges[source.adapter] = adapted_bridge(bridge, source.adapter)
            bridge = self._bridges[source.adapter]
        text = Message(source.prompt, source.system).text_after_system
        tokens = self.family.image_tokens(encoded.features, text, bridge)
        prefix = self.family.decoder.prefix(self._prompt(source, encoded, tokens))
        return Context(encoded, tokens, prefix, encoded.seconds + time.perf_counter() - start)

    def _prefill(self, sources: Sequence[Source]) -> dict[Source, Ready]:
        contexts = {source: self._context(source) for source in sources}
        done = {
            s: c.recent[s.prompt, s.opening] for s, c in contexts.items() if (s.prompt, s.opening) in c.recent
        }
        by_length: dict[tuple[int, ...], dict[Source, Prompt]] = {}
        for source, context in contexts.items():
            if source not in done:
                prompt = self._prompt(source, context.encoded, context.image_tokens)
                by_length.setdefault((prompt.shared, len(prompt.embeds), len(prompt.opening)), {})[source] = (
                    prompt
                )
        for prompts in by_length.values():
            start = time.perf_counter()
            streams = self.family.decoder.prefill(
                list(prompts.values()), [contexts[s].prefix for s in prompts]
            )
            share = (time.perf_counter() - start) / len(streams)
            for source, stream in zip(prompts, streams, strict=True):
                finite(stream.logits)
                key = self._context_key(source)
                context = self._cache.get(key, contexts[source])
                done[source] = Ready(
                    stream, context.encoded and context.encoded.picture, context.seconds + share
                )
                recent = [*context.recent.items(), ((source.prompt, source.opening), done[source])][
                    -PROMPTS_PER_VIEW:
                ]
                self._remember(key, replace(context, recent=dict(recent)))
        return done

    def prefill(self, sources: Iterable[Source]) -> Iterator[dict[Source, Ready]]:
        """Yields streams in order as they get ready: a new view alone, views seen before in one batch."""
        waiting, most, retried = list(dict.fromkeys(sources)), STREAMS_PER_PREFILL, False
        while waiting:
            try:
                with self.running():
                    seen = (self._context_key(source) in self._cache for source in waiting[:most])
                    count = max(1, [*seen, False].index(False))
                    ready = self._prefill(waiting[:count])
            except OutOfMemory:
                if retried:
                    raise
                most, retried = 1, True  # the caches are empty now, too
                continue
            del waiting[:count]
            yield ready

    def join(self, streams: Sequence[Stream]) -> "GuardedBatch":
        with self.running():
            return GuardedBatch(self, streams)

    def beam_search(self, source: Source, settings: Settings, min_tokens: int) -> tuple[int, ...]:
        def at_each_token(_: Tensor, scores: Tensor) -> Tensor:
            progress.report()
            return scores

        with self.running():
            context = self._context(source)
            tokens = self.family.beam_search(
                self._prompt(source, context.encoded, context.image_tokens),
                do_sample=False,
                num_beams=settings.beams,
                max_new_tokens=settings.max_new_tokens,
                min_new_tokens=min(min_tokens, settings.max_new_tokens),
                repetition_penalty=settings.repetition_penalty,
                no_repeat_ngram_size=settings.no_repeat_ngram,
                eos_token_id=self.family.end_tokens,
                logits_processor=[at_each_token],
            )
        return tuple(tokens)


class OutOfMemory(VlmcdError):
    pass


class GuardedBatch:
    """A batch whose every step holds the backend's lock and is checked."""

    def __init__(self, backend: Backend, streams: Sequence[Stream]) -> None:
        self.backend, self.decoder = backend, backend.family.decoder
        self.batch = self.decoder.join(streams)
        self.room = backend.family.context_length - max(stream.next_position for stream in streams)

    def step(self, rows: Sequence[int], tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
        """The logits [rows, vocabulary], and the hidden states that gave them."""
        self.room -= 1
        if self.room < 0:
            raise VlmcdError("The prompt and answer no longer fit in the model: shorten one of them.")
        with self.backend.running():
            hidden = self.batch.step(rows, tokens)
            return finite(self.decoder.logits(hidden)), hidden

    def advance(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        return self.step(rows, tokens)[0]
