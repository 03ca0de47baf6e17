"""Decodes on KV caches of a few fixed shapes, so that a step is captured once and then only replayed."""

import weakref
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import Cache, StaticLayer

from vlmcd.models.decoder.kv_cache import KeysValues, length_of
from vlmcd.models.decoder.masks import attention_mask
from vlmcd.models.decoder.streams import Decoder, Stream, StreamBatch
from vlmcd.models.memory import fixed_shape
from vlmcd.models.running.cuda_graphs import Capturer, DecodeStep


class FixedLayer(StaticLayer):
    """One layer's part of a fixed KV cache. All layers write at the position that `place` holds."""

    def __init__(self, keys: Tensor, values: Tensor, place: Tensor) -> None:
        super().__init__(keys.shape[2])
        self.keys, self.values = keys, values
        self.place = place
        self.device = keys.device
        self.cumulative_length = place[0]
        self.is_initialized = True

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        assert self.keys is not None and self.values is not None
        return self.keys.index_copy_(2, self.place, keys), self.values.index_copy_(2, self.place, values)


def fixed_step(decoder: Decoder, cache: Cache, inputs: Tensor, length: int) -> Tensor:
    """A step that can be captured: only `inputs` changes between steps, and nothing waits for the GPU."""
    tokens, positions, starts, place = inputs
    embeds = decoder.language_model.get_input_embeddings()(tokens[:, None])
    mask = attention_mask(decoder.language_model, place[:1], length, starts)
    return decoder.run(embeds, positions[:, None], cache, mask)[:, 0]


class FixedCache:
    """A KV cache with a step's input tensor and captured graph. One batch at a time uses it."""

    def __init__(
        self, decoder: Decoder, capturer: Capturer, shape: tuple[int, int], like: KeysValues
    ) -> None:
        self.shape = rows, length = shape
        keys = like[0][0]
        # [layers, keys or values, rows, heads, tokens, head width]
        self.store = keys.new_zeros(len(like), 2, rows, keys.shape[1], length, keys.shape[3])
        self.inputs = torch.zeros(4, rows, dtype=torch.long, device=keys.device)
        cache = Cache(layers=[FixedLayer(layer[0], layer[1], self.inputs[3, :1]) for layer in self.store])
        self.step = capturer.capture(
            partial(fixed_step, decoder, cache, self.inputs, length), [self.store, self.inputs]
        )
        self.users: weakref.WeakSet[FixedBatch] = weakref.WeakSet()


class FixedCaches:
    """Keeps fixed KV caches for later batches, up to `most_bytes`.

    Each cache that is dropped costs a new capture later. So a GPU may keep more, as long as all the tensors
    on it stay under `roomy_bytes`.
    """

    def __init__(self, decoder: Decoder, most_bytes: int, roomy_bytes: int = 0) -> None:
        self.decoder, self.most_bytes = decoder, most_bytes
        self.roomy_bytes = roomy_bytes
        self.capturer = Capturer(decoder.language_model)
        self.kept: list[FixedCache] = []  # the last used comes last

    def size(self) -> int:
        return sum(cache.store.nbytes for cache in self.kept)

    def make_room(self, needed: int) -> None:
        """Drops the least recently used caches. One that a batch still uses is freed when that batch ends."""
        while self.kept and self.size() + needed > self.most_bytes:
            device = self.kept[0].store.device
            if self.roomy_bytes and torch.cuda.memory_allocated(device) + needed < self.roomy_bytes:
                return
            del self.kept[0]

    def take(self, batch: "FixedBatch", shape: tuple[int, int], like: KeysValues) -> FixedCache:
        if cache := next((one for one in self.kept if one.shape == shape and not one.users), None):
            self.kept.remove(cache)
        else:
            self.make_room(2 * len(like) * like[0][0][0, :, 0].nbytes * shape[0] * shape[1])
            cache = FixedCache(self.decoder, self.capturer, shape, like)
        self.kept.append(cache)
        self.make_room(0)
        cache.users.add(batch)
        cache.step.wait()  # a batch that was stopped may have left a step running
        cache.store.zero_()  # a mask would not hide a NaN that an earlier batch left
        return cache


class FixedBatch(StreamBatch):
    """A batch on a fixed KV cache. Rows are padded on the left, so they all write at the same position."""

    def __init__(self, caches: FixedCaches, streams: Sequence[Stream]) -> None:
        self.caches = caches
        self.used = max(stream.length for stream in streams)
        self.starts = [self.used - stream.length for stream in streams]
        self.positions = [stream.next_position for stream in streams]
        self.cache = caches.take(self, fixed_shape(len(streams), self.used), streams[0].rest)
        for row, stream in enumerate(streams):
            rest_start = self.used - length_of(stream.rest)
            for part, start in (stream.prefix, self.starts[row]), (stream.rest, rest_start):
                if part:
                    layers = torch.cat([tensor for layer in part for tensor in layer]).unflatten(0, (-1, 2))
                    self.cache.store[:, :, row, :, start : start + length_of(part)] = layers

    def rearrange(self, rows: list[int]) -> None:
        """Copies the rows into their new order: in place, or into a larger cache if this one is full."""
        old = self.cache
        moved = [row for row, source in enumerate(rows) if row != source]
        if len(rows) > old.shape[0] or self.used == old.shape[1]:
            like = [(layer[0], layer[1]) for layer in old.store]
            self.cache = self.caches.take(self, fixed_shape(len(rows), self.used), like)
            moved = [*range(len(rows))]
        if moved:
            targets, sources = torch.tensor([moved, [rows[row] for row in moved]], device=old.store.device)
            for new_layer, old_layer in zip(self.cache.store, old.store, strict=True):  # keeps copies small
                new_layer[:, targets, :, : self.used] = old_layer[:, sources, :, : self.used]
        if old is not self.cache:
            old.users.discard(self)

    def step(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        return self.start(rows, tokens)()

    def start(self, rows: Sequence[int], tokens: Sequence[int]) -> DecodeStep:
        self.rearrange(list(rows))
        self.starts = [self.starts[row] for row in rows]
        positions = [self.positions[row] for row in rows]
        spare = [0] * (self.cache.shape[0] - len(rows))
        inputs = tokens, positions, self.starts, [self.used] * len(rows)
        self.cache.inputs.copy_(torch.tensor([[*values, *spare] for values in inputs]), non_blocking=True)
        self.used += 1
        self.positions = [position + 1 for position in positions]
        self.cache.step.start()
        return lambda: self.cache.step.result()[: len(rows)]
