"""The decoding loop's interface to a loaded model. It prefills sources and joins streams into batches."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from itertools import takewhile

import torch
from torch import Tensor, nn

from vlmcd.adapters.format import Adapter
from vlmcd.adapters.weights import signature
from vlmcd.cases.types import ModelInfo
from vlmcd.errors import VlmcdError
from vlmcd.grouping import grouped
from vlmcd.methods.probes import Tap
from vlmcd.methods.views import View
from vlmcd.models.decoder.kv_cache import numbers_per_token
from vlmcd.models.decoder.streams import Prompt, Stream, StreamBatch
from vlmcd.models.family import Family
from vlmcd.models.memory import SMALLEST_CACHE
from vlmcd.models.running.beam_search import beam_search
from vlmcd.models.running.encoding import Encoded
from vlmcd.models.running.feature_store import FeatureStore
from vlmcd.models.running.fixed_cache import FixedBatch, FixedCaches
from vlmcd.models.running.guard import OutOfMemory, as_memory_allows, finite, guarded
from vlmcd.models.running.policy import pictures_that_fit, policy_for
from vlmcd.models.running.prefill import Reader, Ready, Source
from vlmcd.settings import Settings

__all__ = ["Backend", "GuardedBatch", "Ready", "Source"]

STREAMS_PER_PICTURE = 16  # in one prefill
PROMPTS_PER_TREE = 24  # on a CPU, a larger tree spends more on masked attention than it saves


class Backend:
    """`cache_bytes` limits the cached features and prefills, and `working_bytes` limits the batches."""

    def __init__(
        self,
        family: Family,
        info: ModelInfo,
        cache_bytes: int = SMALLEST_CACHE,
        working_bytes: int = SMALLEST_CACHE,
        digest: Callable[[], str] = str,
        roomy_bytes: int = 0,
    ) -> None:
        self.family = family
        self.info = info
        self.policy = policy_for(family, info.device)
        self.signature = signature(family.bridge, family.model.get_input_embeddings())
        self.cache_bytes, self.working_bytes = cache_bytes, working_bytes
        self.roomy_bytes = roomy_bytes  # while the process uses less of the GPU, no fixed KV cache is dropped
        self.digest = digest  # identifies the model's content, and is empty if that is not known
        self.store: FeatureStore | None = None  # without one, nothing of a picture reaches the disk
        self._lock = threading.RLock()
        self._pictures = 1  # how many pictures the caches and batches have room for

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.family, self._pictures * self.cache_bytes)

    @cached_property
    def fixed_caches(self) -> FixedCaches:
        return FixedCaches(self.family.decoder, self._pictures * self.working_bytes, self.roomy_bytes)

    def running(self) -> AbstractContextManager[None]:
        """Wraps one model call. Never hold it across a yield, as a generator may resume on another thread."""
        return guarded(self._lock, self.clear_caches)

    def forget_views(self) -> None:
        with self._lock:
            vars(self).pop("_reader", None)

    def clear_caches(self) -> None:
        """Frees everything except the model itself."""
        with self._lock:
            self.forget_views()
            vars(self).pop("fixed_caches", None)
            torch.cuda.empty_cache()

    @cached_property
    def pictures_per_batch(self) -> int:
        """How many pictures an evaluation or training should take at once."""
        device = self.family.model.get_input_embeddings().weight.device
        return self.policy.pictures or pictures_that_fit(device, self.cache_bytes + self.working_bytes)

    @contextmanager
    def filling_the_device(self) -> Iterator[None]:
        """Widens the caches and batches to hold `pictures_per_batch` pictures."""
        before = self._pictures
        self._make_room_for(self.pictures_per_batch)
        try:
            yield
        finally:
            self._make_room_for(before)

    def _make_room_for(self, pictures: int) -> None:
        if pictures != self._pictures:
            self._pictures = pictures
            self.clear_caches()

    @contextmanager
    def storing(self, store: FeatureStore | None) -> Iterator[None]:
        """Uses this feature store for a while. The lock keeps other threads' pictures out of it."""
        with self._lock:
            before, self.store = self.store, store
            try:
                yield
            finally:
                self.store = before

    def encode(self, view: View) -> Encoded:
        with self.running():
            return self._reader.encode([view], self.store)[0]

    def bridge(self, adapter: Adapter | None) -> nn.Module:
        """The model's own bridge, or a copy of it with this adapter."""
        with self.running():
            return self._reader.bridge(adapter)

    def prompt(self, source: Source, layout: Hashable, image_tokens: Tensor | None) -> Prompt:
        """The source's prompt with these image tokens filled in. Gradients flow back to them."""
        return self._reader.prompt(source, layout, image_tokens)

    def batch_size(self, prompts: Sequence[Prompt]) -> int:
        """How many of the first prompts to prefill in one call. Fixed caches are dropped to make room."""
        if not self.policy.together:  # padding is costly on a CPU, so only equal lengths share a call
            return len([*takewhile(lambda prompt: prompt.length == prompts[0].length, prompts)])
        token_bytes = numbers_per_token(self.family.model.config) * prompts[0].embeds.element_size()
        each = token_bytes * max(prompt.length for prompt in prompts)
        count = max(1, min(len(prompts), self._pictures * self.working_bytes // each))
        self.fixed_caches.make_room(count * each)
        return count

    def prefill(self, sources: Iterable[Source]) -> Iterator[dict[Source, Ready]]:
        """Yields streams in order as they become ready. A CPU encodes one new view at a time, to show it."""
        unique = list(dict.fromkeys(sources))

        def fitting(waiting: Sequence[Source]) -> int:
            if self.policy.together:
                return len(waiting)
            return max(1, len([*takewhile(self._reader.has_read, waiting)]))

        def read(batch: Sequence[Source]) -> dict[Source, Ready]:
            with self.running():
                later = unique[unique.index(batch[-1]) + 1 :]
                self._reader.prepare_ahead(batch, later)
                return self._reader.read(batch, self.batch_size, self.store)

        return as_memory_allows(read, unique, self._pictures * STREAMS_PER_PICTURE, fitting)

    def stream(self, source: Source) -> Stream:
        return next(self.prefill([source]))[source].stream

    def next_logits(self, sources: Iterable[Source]) -> Iterator[dict[Source, Tensor]]:
        """Yields only the next token's logits, view by view: the fast way to ask many short questions."""

        def read(batch: Sequence[Source]) -> dict[Source, Tensor]:
            with self.running():
                return self._reader.next_logits(batch, self.batch_size, self.store)

        tree_size = PROMPTS_PER_TREE * (4 if self.policy.together else 1)
        for on_one_view in grouped(dict.fromkeys(sources), self._reader.context_key).values():
            yield from as_memory_allows(read, on_one_view, tree_size)

    def join(self, streams: Sequence[Stream]) -> "GuardedBatch":
        # A CUDA graph replays fixed kernels, so it cannot carry out probes.
        if self.policy.fixed_cache and not any(stream.probe for stream in streams):
            with suppress(OutOfMemory), self.running():  # a growing KV cache is smaller, and may still fit
                return GuardedBatch(self, FixedBatch(self.fixed_caches, streams), streams)
        with self.running():
            return GuardedBatch(self, self.family.decoder.join(streams), streams)

    def beam_search(self, source: Source, settings: Settings, min_tokens: int) -> tuple[int, ...]:
        """The tokens that beam search finds after the source's opening."""
        stream = self.stream(source)
        advance = self.join([stream]).advance
        ends = self.family.end_tokens
        return beam_search(stream.logits, advance, settings, ends, min_tokens, source.opening)


class GuardedBatch:
    """A batch whose steps hold the backend's lock, stay within the context and give finite logits."""

    def __init__(self, backend: Backend, batch: StreamBatch, streams: Sequence[Stream]) -> None:
        self.backend, self.batch = backend, batch
        self.room = backend.family.context_length - max(stream.next_position for stream in streams)
        self._unchecked = torch.zeros(0)

    @property
    def tapped(self) -> Sequence[Mapping[Tap, Tensor]]:
        return self.batch.tapped

    def _begin(self, rows: Sequence[int], tokens: Sequence[int]) -> Callable[[], Tensor]:
        self.room -= 1
        if self.room < 0:
            raise VlmcdError("The prompt and answer no longer fit in the model: shorten one of them.")
        with self.backend.running():
            return self.batch.start(rows, tokens)

    def step(self, rows: Sequence[int], tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
        """The logits [rows, vocabulary], and the hidden states that gave them."""
        pending = self._begin(rows, tokens)
        with self.backend.running():
            hidden = pending()
            return finite(self.backend.family.decoder.logits(hidden)), hidden

    def start(self, rows: Sequence[int], tokens: Sequence[int]) -> Callable[[], Tensor]:
        """Like `advance`, but does not wait for the GPU. Call `check` before trusting the logits."""
        pending = self._begin(rows, tokens)

        def logits() -> Tensor:
            with self.backend.running():
                self._unchecked = self.backend.family.decoder.logits(pending())
                return self._unchecked.nan_to_num(0, 0, 0)  # sampling from NaN would end the CUDA context

        return logits

    def check(self) -> None:
        finite(self._unchecked)

    def advance(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        return self.step(rows, tokens)[0]
