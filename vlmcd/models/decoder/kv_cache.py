"""Cuts a batch's KV cache into one row for each stream, and stacks such rows into a batch again."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers.cache_utils import DynamicCache, get_layer_types_and_kwargs

KeysValues = list[tuple[Tensor, Tensor]]  # for each layer, two of [1, heads, tokens, head width]
TokenSpan = tuple[int, int, int]  # a row of a cache, and the start and end of some of its tokens


def numbers_per_token(config: Any) -> int:
    """How many numbers the KV cache holds for one token, over all layers of the language model."""
    text = config.get_text_config()
    kinds, _ = get_layer_types_and_kwargs(text)
    total = 0
    for kind, layer in zip(kinds, text.per_layer_config, strict=True):
        if kind in ("full_attention", "sliding_attention"):  # others keep a state, or reuse earlier keys
            heads = getattr(layer, "num_key_value_heads", None) or layer.num_attention_heads
            head_width = getattr(layer, "head_dim", None) or layer.hidden_size // layer.num_attention_heads
            total += 2 * heads * head_width
    return total


def size_of(keys_values: KeysValues) -> int:
    return sum(keys.nbytes + values.nbytes for keys, values in keys_values)


def length_of(keys_values: KeysValues) -> int:
    return keys_values[0][0].shape[2] if keys_values else 0


def joined(first: KeysValues, second: KeysValues) -> Iterator[tuple[Tensor, Tensor]]:
    if not first:
        return iter(second)
    layers = zip(first, second, strict=True)
    return ((torch.cat([a[0], b[0]], 2), torch.cat([a[1], b[1]], 2)) for a, b in layers)


def stacked(rows: Sequence[Iterable[tuple[Tensor, Tensor]]]) -> Any:
    """One KV cache for all rows, padded on the left. It is built layer by layer, to avoid a second copy."""

    def stack(parts: Sequence[Tensor]) -> Tensor:
        length = max(part.shape[2] for part in parts)
        return torch.cat(
            [p if p.shape[2] == length else pad(p, (0, 0, length - p.shape[2], 0)) for p in parts]
        )

    return DynamicCache(tuple(map(stack, zip(*layer, strict=True))) for layer in zip(*rows, strict=True))


def rows_of(cache: Any, spans: Sequence[TokenSpan]) -> list[KeysValues]:
    """Copies these parts of the cache, so that a stream does not keep its whole batch in memory.

    A GPU's time goes to launching kernels, so all the layers of one part are copied in a single operation.
    """
    tensors = [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]
    by_range = {
        (start, end): [tensor.narrow(2, start, end - start).split(1) for tensor in tensors]
        for start, end in {span[1:] for span in spans}
        if start < end
    }

    def copied(row: int, start: int, end: int) -> KeysValues:
        parts = (rows[row] for rows in by_range.get((start, end), ()))
        alike = groupby(parts, lambda part: (part.shape, part.device))  # layers can differ in both
        copies = [copy for _, group in alike for copy in torch.cat([*group]).split(1)]
        return list(zip(copies[::2], copies[1::2], strict=True))

    return [copied(*span) for span in spans]
