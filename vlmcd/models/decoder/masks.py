"""Attention masks: padding, sliding windows, and spans that attend in both directions.

A mask is additive, [rows, 1, queries, keys], with 0 where a query attends. Our KV caches keep every key,
so it is the mask that makes a window slide.
"""

from typing import Any

import torch
from torch import Tensor

Mask = Tensor | dict[str, Tensor]  # a model with two kinds of layer takes one for each kind


def attention_mask(
    language_model: Any, queries: Tensor, length: int, starts: Tensor, two_way: Tensor | None = None
) -> Mask:
    """The causal mask for these queries. All arguments are positions in a KV cache of `length` tokens.

    `starts` [rows] is where each row's padding ends. `two_way` [rows, 2] is each row's span of tokens that
    also attend to later tokens in that span.
    """
    keys = torch.arange(length, device=queries.device)
    queries = queries[:, None]
    causal = (keys <= queries) & (keys >= starts[:, None, None])
    in_span = None
    if two_way is not None:
        first, end = two_way[:, 0, None, None], two_way[:, 1, None, None]
        in_span = (first <= queries) & (queries < end) & (first <= keys) & (keys < end)
    return windowed_mask(language_model, causal, queries, keys, in_span)


def windowed_mask(
    language_model: Any, allowed: Tensor, queries: Tensor, keys: Tensor, always: Tensor | None = None
) -> Mask:
    """Turns `allowed` [rows, queries, keys] into the model's mask, with its sliding window if it has one.

    `queries` [queries, 1] and `keys` [keys] are positions in the text. No window hides what `always` allows.
    """
    config = language_model.config
    dtype = language_model.get_input_embeddings().weight.dtype

    def additive(seen: Tensor) -> Tensor:
        seen = seen if always is None else seen | always
        return torch.zeros_like(seen, dtype=dtype).masked_fill_(~seen, torch.finfo(dtype).min)[:, None]

    window = getattr(config, "sliding_window", None)
    kinds = getattr(config, "layer_types", None)
    if not window or (kinds and "sliding_attention" not in kinds):
        return additive(allowed)
    sliding = additive(allowed & (keys > queries - window))
    return {"full_attention": additive(allowed), "sliding_attention": sliding} if kinds else sliding
