"""Who attends to whom: padding, sliding windows, and spans that attend both ways."""

from typing import Any

import torch
from torch import Tensor


def attention_mask(
    language_model: Any, queries: Tensor, length: int, starts: Tensor, two_way: Tensor | None = None
) -> Tensor | dict[str, Tensor]:
    """What this language model takes as its mask: [rows, 1, queries, length], with 0 where a query attends.

    All arguments count places in a cache of `length` tokens. `starts` [rows] is where each row's padding
    ends, and `two_way` [rows, 2] is each row's span that attends both ways. Our caches keep every key, so
    it is this mask that makes a window slide.
    """
    config, dtype = language_model.config, language_model.get_input_embeddings().weight.dtype
    keys, queries = torch.arange(length, device=queries.device), queries[:, None]

    def additive(causal: Tensor) -> Tensor:
        allowed = causal & (keys >= starts[:, None, None])
        if two_way is not None:
            first, end = two_way[:, 0, None, None], two_way[:, 1, None, None]
            allowed |= (first <= queries) & (queries < end) & (first <= keys) & (keys < end)
        return torch.zeros_like(allowed, dtype=dtype).masked_fill_(~allowed, torch.finfo(dtype).min)[:, None]

    window, kinds = getattr(config, "sliding_window", None), getattr(config, "layer_types", None)
    if not window or (kinds and "sliding_attention" not in kinds):
        return additive(keys <= queries)
    sliding = additive((keys <= queries) & (keys > queries - window))
    return {"full_attention": additive(keys <= queries), "sliding_attention": sliding} if kinds else sliding
