"""Turns sources into prefilled streams, and caches features and keys so that no work is done twice."""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from cachetools import LRUCache
from PIL import Image
from torch import Tensor, nn

from vlmcd.adapters.format import Adapter
from vlmcd.adapters.weights import adapted_bridge
from vlmcd.errors import VlmcdError
from vlmcd.grouping import grouped
from vlmcd.methods.probes import Probe
from vlmcd.methods.views import View
from vlmcd.models.decoder.kv_cache import KeysValues, length_of, size_of
from vlmcd.models.decoder.prompt_tree import tree_logits
from vlmcd.models.decoder.streams import Prompt, Stream
from vlmcd.models.family import Family, Message
from vlmcd.models.running.encoding import Encoded, ViewPreparer, encode_views
from vlmcd.models.running.feature_store import FeatureStore
from vlmcd.models.running.guard import finite
from vlmcd.settings import History

PROMPTS_PER_VIEW = 2
BatchSize = Callable[[Sequence[Prompt]], int]  # how many of these prompts, from the first on, fit in one call


@dataclass(frozen=True)
class Source:
    """The inputs of one stream: its view, its prompt, and anything that changes how they are read."""

    view: View | None  # None: no picture at all
    prompt: str
    adapter: Adapter | None = None
    system: str | None = None  # goes where `Family.system_place` says
    opening: tuple[int, ...] = ()  # the answer's tokens that are already written
    history: History = ()  # the turns of the conversation before `prompt`
    probe: Probe = field(default_factory=Probe)
    unread: int = 0  # tokens at the end of the prompt to leave out, so that a tap can read an earlier one


@dataclass(frozen=True)
class Ready:
    """A prefilled stream, with the picture as the model got it and the time that it took."""

    stream: Stream
    picture: Image.Image | None
    # The seconds of each stage, even if it came from a cache. Streams that share a stage use one key for it.
    costs: Mapping[Hashable, float]

    def size(self) -> int:
        tensors = self.stream.logits, *self.stream.tapped.values()
        return size_of(self.stream.rest) + sum(tensor.nbytes for tensor in tensors)


@dataclass(frozen=True)
class Context:
    """What the questions on one view share: its features and its KV cache. It keeps their last streams."""

    encoded: Encoded | None = None
    image_tokens: Tensor | None = None
    seconds: float = 0.0  # for the bridge and the prefix
    prefix: KeysValues = field(default_factory=list)
    recent: dict[Hashable, Ready] = field(default_factory=dict)  # by `question_key`

    @property
    def layout(self) -> Hashable:
        return self.encoded and self.encoded.features.layout

    @property
    def picture(self) -> Image.Image | None:
        return self.encoded.picture if self.encoded else None

    def size(self) -> int:
        streams = sum(ready.size() for ready in self.recent.values())
        if self.encoded is None or self.image_tokens is None:
            return streams
        return self.encoded.size() + self.image_tokens.nbytes + size_of(self.prefix) + streams


def question_key(source: Source) -> Hashable:
    """Tells apart the sources that share a context. It holds no view, which would keep a full photo alive."""
    return source.history, source.prompt, source.opening, source.probe, source.unread


class Reader:
    """Prefills sources and holds the caches. The backend calls it under its lock."""

    def __init__(self, family: Family, cache_bytes: int) -> None:
        self.family = family
        self.cache: LRUCache[Hashable, Any] = LRUCache(cache_bytes, getsizeof=lambda entry: entry.size())
        self.preparer = ViewPreparer(family)
        self.bridges: LRUCache[Adapter, nn.Module] = LRUCache(2)

    def remember(self, key: Hashable, entry: Encoded | Context) -> None:
        if entry.size() <= self.cache.maxsize:
            self.cache[key] = entry

    def encode(self, views: Sequence[View], store: FeatureStore | None) -> list[Encoded]:
        found = {view.identity: self.cache.get(view.identity) for view in views}
        if new := {view.identity: view for view in views if found[view.identity] is None}:
            results = encode_views(self.preparer, [*new.values()], store)
            for identity, encoded in zip(new, results, strict=True):
                found[identity] = encoded
                self.remember(identity, encoded)
        return [found[view.identity] for view in views]  # type: ignore[misc]

    def prepare_ahead(self, sources: Sequence[Source], later: Sequence[Source]) -> None:
        """Starts preparing the new views of these sources, and the one that will be encoded after them."""

        def new_views(some: Sequence[Source]) -> list[View]:
            unread = (source.view for source in some if source.view and not self.has_read(source))
            return [view for view in dict.fromkeys(unread) if view.identity not in self.cache]

        now = new_views(sources)
        self.preparer.start(now + [view for view in new_views(later) if view not in now][:1])

    def bridge(self, adapter: Adapter | None) -> nn.Module:
        if adapter and adapter not in self.bridges:
            self.bridges[adapter] = adapted_bridge(self.family.bridge, adapter)
        return self.bridges[adapter] if adapter else self.family.bridge

    def bridge_text(self, source: Source) -> str:
        message = Message(source.prompt, source.system, history=source.history)
        return message.text_after_system if self.family.bridge_reads_text else ""

    def context_key(self, source: Source) -> Hashable:
        return (
            "context",
            source.view and source.view.identity,
            source.adapter,
            source.system,
            self.bridge_text(source),
            tuple(edit for edit in source.probe.edits if edit.scope == "all"),  # these change the prefix
        )

    def has_read(self, source: Source) -> bool:
        return self.context_key(source) in self.cache

    def contexts(self, sources: Sequence[Source], store: FeatureStore | None) -> dict[Hashable, Context]:
        """Each source's context, by its key. A new one has no prefix yet."""
        by_key = {self.context_key(source): source for source in sources}
        contexts = {key: self.cache.get(key, Context()) for key in by_key}
        views = {key: s.view for key, s in by_key.items() if s.view and contexts[key].encoded is None}
        encoded = dict(zip(views, self.encode([*views.values()], store), strict=True))

        def bridge_batch(key: Hashable) -> tuple[Adapter | None, str, Hashable]:
            return by_key[key].adapter, self.bridge_text(by_key[key]), encoded[key].features.hidden.shape

        for (adapter, text, _), keys in grouped(views, bridge_batch).items():
            start = time.perf_counter()
            tokens = self.family.bridged([encoded[key].features for key in keys], text, self.bridge(adapter))
            share = (time.perf_counter() - start) / len(keys)
            for key, image_tokens in zip(keys, tokens, strict=True):
                contexts[key] = Context(encoded[key], image_tokens, share)
        return contexts

    def prompt(self, source: Source, layout: Hashable, image_tokens: Tensor | None) -> Prompt:
        prompt = self.family.prompt(image_tokens, layout, source.prompt, source.system, source.history)
        prompt = replace(prompt.without_last(source.unread), opening=source.opening, probe=source.probe)
        if prompt.length >= self.family.context_length:
            raise VlmcdError(
                f"The picture and prompt take {prompt.length:,} tokens, and this model reads "
                f"{self.family.context_length:,} at most: shorten the prompt or the conversation."
            )
        return prompt

    def read(
        self, sources: Sequence[Source], batch_size: BatchSize, store: FeatureStore | None
    ) -> dict[Source, Ready]:
        """Sources that differ only in what they tap are prefilled once, with all of their taps."""
        merged: dict[Source, Source] = {}
        by_edits = grouped(sources, lambda source: replace(source, probe=Probe(source.probe.edits)))
        for untapped, alike in by_edits.items():
            probe = Probe.merged([source.probe for source in alike])
            merged |= dict.fromkeys(alike, replace(untapped, probe=probe))
        done = self._prefill([*dict.fromkeys(merged.values())], batch_size, store)

        def with_own_probe(source: Source) -> Ready:
            ready = done[merged[source]]
            return replace(ready, stream=self.family.decoder.with_probe(ready.stream, source.probe))

        return {source: with_own_probe(source) for source in sources}

    def _prefill(
        self, sources: Sequence[Source], batch_size: BatchSize, store: FeatureStore | None
    ) -> dict[Source, Ready]:
        contexts = self.contexts(sources, store)
        keys = {source: self.context_key(source) for source in sources}
        done: dict[Source, Ready] = {}
        waiting: dict[Source, Prompt] = {}
        for source in sources:
            context = contexts[keys[source]]
            if ready := context.recent.get(question_key(source)):
                done[source] = ready
            else:
                waiting[source] = self.prompt(source, context.layout, context.image_tokens)
        while waiting:
            # A view's prefix is read with its first question, and its other questions wait for that.
            unread = {
                keys[s]: s for s in reversed(waiting) if waiting[s].shared and not contexts[keys[s]].prefix
            }
            from_start = [s for s in waiting if not waiting[s].shared or s in unread.values()]
            batch = sorted(from_start or waiting, key=lambda source: -waiting[source].length)
            batch = batch[: batch_size([waiting[source] for source in batch])]
            prompts = [waiting.pop(source) for source in batch]
            start = time.perf_counter()
            streams = self.family.decoder.prefill(prompts, [contexts[keys[s]].prefix for s in batch])
            finite(torch.stack([stream.logits for stream in streams]))
            seconds = (time.perf_counter() - start) / len(batch)
            for source, stream in zip(batch, streams, strict=True):
                key = keys[source]
                contexts[key] = self._with_stream(contexts[key], source, stream, seconds)
                done[source] = contexts[key].recent[question_key(source)]
        return done

    def _with_stream(self, context: Context, source: Source, stream: Stream, seconds: float) -> Context:
        """Adds a stream that took these seconds to its context, and caches the result."""
        key = self.context_key(source)
        for_prefix = 0 if context.prefix else seconds * length_of(stream.prefix) / stream.length
        costs = {key: context.seconds + for_prefix, (key, question_key(source)): seconds - for_prefix}
        if source.view and context.encoded:
            costs[source.view.identity] = context.encoded.seconds
        recent = [*context.recent.items(), (question_key(source), Ready(stream, context.picture, costs))]
        context = replace(
            context, seconds=costs[key], prefix=stream.prefix, recent=dict(recent[-PROMPTS_PER_VIEW:])
        )
        self.remember(key, context)
        return context

    def next_logits(
        self, sources: Sequence[Source], batch_size: BatchSize, store: FeatureStore | None
    ) -> dict[Source, Tensor]:
        """The next-token logits of sources that share a context. They are read as one tree of prompts."""

        def one_by_one(some: Sequence[Source]) -> dict[Source, Tensor]:
            return {source: one.stream.logits for source, one in self.read(some, batch_size, store).items()}

        key = self.context_key(sources[0])
        done = {} if self.cache.get(key, Context()).prefix else one_by_one(sources[:1])
        context = self.cache.get(key, Context())
        rest = sources[len(done) :]
        fits_a_tree = self.family.decoder.supports_prompt_trees and not any(source.probe for source in rest)
        if not (rest and context.prefix and fits_a_tree):
            return done | one_by_one(rest)
        prompts = [self.prompt(source, context.layout, context.image_tokens) for source in rest]
        logits = finite(tree_logits(self.family.decoder, prompts, context.prefix))
        return done | dict(zip(rest, logits, strict=True))
