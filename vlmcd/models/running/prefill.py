"""From sources to prefilled streams. What was encoded or read before is not done again."""

import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from cachetools import LRUCache
from PIL import Image
from torch import Tensor, nn

from vlmcd.adapters.format import Adapter
from vlmcd.adapters.weights import adapted_bridge
from vlmcd.errors import VlmcdError
from vlmcd.methods.views import View
from vlmcd.models.decoder.kv_cache import KeysValues, size_of
from vlmcd.models.decoder.streams import Prompt, Stream
from vlmcd.models.family import Family, Message
from vlmcd.models.running.encoding import Encoded, encode_views, grouped
from vlmcd.models.running.feature_store import FeatureStore
from vlmcd.models.running.guard import finite
from vlmcd.settings import History

PROMPTS_PER_VIEW = 2


@dataclass(frozen=True)
class Source:
    """What a stream starts from."""

    view: View | None  # None: no picture at all
    prompt: str
    adapter: Adapter | None = None
    system: str | None = None  # goes where `Family.system_place` says
    opening: tuple[int, ...] = ()  # the answer's tokens that are already written
    history: History = ()  # the turns of the conversation before `prompt`


@dataclass(frozen=True)
class Ready:
    stream: Stream
    picture: Image.Image | None
    seconds: float  # what it took from the bare picture, whether or not that was cached


@dataclass(frozen=True)
class Context:
    """A view as the language model has read it, before any question, and the latest questions on it."""

    encoded: Encoded | None = None
    image_tokens: Tensor | None = None
    seconds: float = 0.0
    prefix: KeysValues = field(default_factory=list)
    recent: dict[Hashable, Ready] = field(default_factory=dict)  # by history, prompt and opening

    @property
    def layout(self) -> Hashable:
        return self.encoded and self.encoded.features.layout

    @property
    def picture(self) -> Image.Image | None:
        return self.encoded.picture if self.encoded else None

    def size(self) -> int:
        streams = sum(size_of(one.stream.rest) + one.stream.logits.nbytes for one in self.recent.values())
        if self.encoded is None or self.image_tokens is None:
            return streams
        return self.encoded.size() + self.image_tokens.nbytes + size_of(self.prefix) + streams


class Reader:
    """Holds the caches. It takes no lock: the backend does."""

    def __init__(self, family: Family, cache_bytes: int) -> None:
        self.family = family
        self.cache: LRUCache[Hashable, Any] = LRUCache(cache_bytes, getsizeof=lambda entry: entry.size())
        self.bridges: LRUCache[Adapter, nn.Module] = LRUCache(2)

    def remember(self, key: Hashable, entry: Encoded | Context) -> None:
        if entry.size() <= self.cache.maxsize:
            self.cache[key] = entry

    def encode(self, views: Sequence[View], store: FeatureStore | None) -> list[Encoded]:
        found = {view.identity: self.cache.get(view.identity) for view in views}
        if new := {view.identity: view for view in views if found[view.identity] is None}:
            for identity, encoded in zip(new, encode_views(self.family, [*new.values()], store), strict=True):
                found[identity] = encoded
                self.remember(identity, encoded)
        return [found[view.identity] for view in views]  # type: ignore[misc]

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
        )

    def has_read(self, source: Source) -> bool:
        return self.context_key(source) in self.cache

    def contexts(self, sources: Sequence[Source], store: FeatureStore | None) -> dict[Hashable, Context]:
        """Each source's context, by its key. A new one has no prefix yet."""
        by_key = {self.context_key(source): source for source in sources}
        contexts = {key: self.cache.get(key, Context()) for key in by_key}
        views = {key: s.view for key, s in by_key.items() if s.view and contexts[key].encoded is None}
        encoded = dict(zip(views, self.encode([*views.values()], store), strict=True))

        def way_through_bridge(key: Hashable) -> tuple[Adapter | None, str, Hashable]:
            return by_key[key].adapter, self.bridge_text(by_key[key]), encoded[key].features.hidden.shape

        for keys in grouped(views, way_through_bridge):
            start, (adapter, text, _) = time.perf_counter(), way_through_bridge(keys[0])
            tokens = self.family.bridged([encoded[key].features for key in keys], text, self.bridge(adapter))
            share = (time.perf_counter() - start) / len(keys)
            for key, image_tokens in zip(keys, tokens, strict=True):
                contexts[key] = Context(encoded[key], image_tokens, encoded[key].seconds + share)
        return contexts

    def prompt(self, source: Source, layout: Hashable, image_tokens: Tensor | None) -> Prompt:
        prompt = self.family.prompt(image_tokens, layout, source.prompt, source.system, source.history)
        prompt = replace(prompt, opening=source.opening)
        if prompt.length >= self.family.context_length:
            raise VlmcdError(
                f"The picture and prompt take {prompt.length:,} tokens, and this model reads "
                f"{self.family.context_length:,} at most: shorten the prompt or the conversation."
            )
        return prompt

    def read(
        self,
        sources: Sequence[Source],
        batch_size: Callable[[Sequence[Prompt]], int],
        store: FeatureStore | None,
    ) -> dict[Source, Ready]:
        """`batch_size` says how many of some prompts, from the first on, to read in one call."""
        contexts, keys = (
            self.contexts(sources, store),
            {source: self.context_key(source) for source in sources},
        )
        done = {
            s: ready
            for s in sources
            if (ready := contexts[keys[s]].recent.get((s.history, s.prompt, s.opening)))
        }
        waiting = {
            s: self.prompt(s, contexts[keys[s]].layout, contexts[keys[s]].image_tokens)
            for s in sources
            if s not in done
        }
        while waiting:
            # A view is read once, with its first question. Its other questions wait for that prefix.
            unread = {
                keys[s]: s for s in reversed(waiting) if waiting[s].shared and not contexts[keys[s]].prefix
            }
            bare = [s for s in waiting if not waiting[s].shared or s in unread.values()]
            batch = sorted(bare or waiting, key=lambda source: -waiting[source].length)
            batch = batch[: batch_size([waiting[source] for source in batch])]
            prompts, start = [waiting.pop(source) for source in batch], time.perf_counter()
            streams = self.family.decoder.prefill(prompts, [contexts[keys[s]].prefix for s in batch])
            finite(torch.stack([stream.logits for stream in streams]))
            share = (time.perf_counter() - start) / len(batch)
            for source, prompt, stream in zip(batch, prompts, streams, strict=True):
                context = contexts[keys[source]]
                done[source] = Ready(stream, context.picture, context.seconds + share)
                recent = [
                    *context.recent.items(),
                    ((source.history, source.prompt, source.opening), done[source]),
                ]
                for_prefix = 0 if context.prefix else share * prompt.shared / prompt.length
                contexts[keys[source]] = context = replace(
                    context,
                    seconds=context.seconds + for_prefix,
                    prefix=stream.prefix,
                    recent=dict(recent[-PROMPTS_PER_VIEW:]),
                )
                self.remember(keys[source], context)
        return {source: done[source] for source in sources}
