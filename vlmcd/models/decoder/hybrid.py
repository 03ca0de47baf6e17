"""Streams for language models that mix attention layers with convolution or recurrent layers.

Such a layer keeps one state for all the tokens so far, which cannot be masked or cut afterwards. So prompts
are never padded on the right, and a view's shared tokens are read in a pass of their own.

A stream's `prefix` and `rest` hold the keys and values of each attention layer, and then the convolution
state and recurrent state that each other layer had at their end.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

import torch
from torch import Tensor
from transformers.cache_utils import Cache, DynamicLayer, LinearAttentionLayer

from vlmcd.methods.probes import Probe
from vlmcd.models.decoder.kv_cache import KeysValues, TokenSpan, joined, length_of, rows_of, stacked
from vlmcd.models.decoder.streams import Decoder, Prompt, Stream


class HybridCache(Cache):
    def get_seq_length(self, layer_idx: int = 0) -> int:
        """Only an attention layer knows the length with padding, which the masks need."""
        return next(layer for layer in self.layers if isinstance(layer, DynamicLayer)).get_seq_length()


class HybridDecoder(Decoder):
    supports_prompt_trees = False
    fits_a_fixed_cache = False

    @cached_property
    def state_layers(self) -> list[int]:
        return [layer for layer in range(len(self.layers)) if layer not in self.attention_layers]

    def cache_of(self, rows: Sequence[Iterable[tuple[Tensor, Tensor]]]) -> Cache:
        lists = [list(row) for row in rows]
        count = len(self.attention_layers)
        attention = stacked([row[:count] for row in lists]).layers or [DynamicLayer() for _ in range(count)]
        layers = dict(zip(self.attention_layers, attention, strict=True))
        for place, index in enumerate(self.state_layers, count):
            layers[index] = layer = LinearAttentionLayer()
            if lists[0]:
                convolution, recurrent = map(torch.cat, zip(*(row[place] for row in lists), strict=True))
                layer.update_conv_state(convolution)
                if recurrent.numel():
                    layer.update_recurrent_state(recurrent)
        return HybridCache(layers=[layers[index] for index in sorted(layers)])

    def rows_of(self, cache: Cache, spans: Sequence[TokenSpan]) -> list[KeysValues]:
        parts = rows_of(Cache(layers=[cache.layers[index] for index in self.attention_layers]), spans)
        for layer in (cache.layers[index] for index in self.state_layers):
            convolution, recurrent = layer.conv_states[0], layer.recurrent_states[0]
            recurrent = convolution[:, :0] if recurrent is None else recurrent  # LFM2 has none
            for (row, _, _), part in zip(spans, parts, strict=True):
                if part:
                    part.append((convolution[row, None].clone(), recurrent[row, None].clone()))
        return parts

    def whole(self, stream: Stream) -> Iterable[tuple[Tensor, Tensor]]:
        count = len(self.attention_layers)
        return [*joined(stream.prefix[:count], stream.rest[:count]), *stream.rest[count:]]

    def prefill(self, prompts: Sequence[Prompt], prefixes: Sequence[KeysValues]) -> list[Stream]:
        prefixes = list(prefixes)
        unread = [row for row, prompt in enumerate(prompts) if prompt.shared and not prefixes[row]]
        beginnings = self._unpadded([shared_part(prompts[row]) for row in unread], [[] for _ in unread])
        for row, stream in zip(unread, beginnings, strict=True):
            prefixes[row] = stream.rest
        return self._unpadded(prompts, prefixes)

    def _unpadded(self, prompts: Sequence[Prompt], prefixes: Sequence[KeysValues]) -> list[Stream]:
        """Prefills consecutive prompts in one call if they have the same number of new tokens."""

        def shape(pair: tuple[Prompt, KeysValues]) -> tuple[int, bool]:
            return pair[0].length - length_of(pair[1]), bool(pair[1])

        streams = []
        for _, alike in groupby(zip(prompts, prefixes, strict=True), shape):
            streams += super().prefill(*zip(*alike, strict=True))
        return streams


def shared_part(prompt: Prompt) -> Prompt:
    """The tokens that every question on the view begins with, as a prompt of their own."""
    beginning = prompt.without_last(len(prompt.embeds) - prompt.shared)
    return replace(beginning, parts=prompt.parts, shared=0, opening=(), probe=Probe(prompt.probe.edits))
