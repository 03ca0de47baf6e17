"""The first-token figures of a case's views: enough to draw them again, for any alpha, beta or distance."""

from collections.abc import Mapping
from typing import Any

import torch

from vlmcd.cases.types import Token, ViewResult
from vlmcd.decoding.distances import DISTANCES
from vlmcd.models.backend import Ready, Source
from vlmcd.settings import DistanceName
from vlmcd.tasks.recording import rounded, token_text

TOP = 5
MOST_STORED = 200
SMALLEST_STORED = 1e-3  # relative to the likeliest token: below any beta that a slider offers


def describe_views(
    tokenizer: Any, sources: Mapping[str, Source], ready: Mapping[Source, Ready], distance: DistanceName
) -> tuple[tuple[Token, ...], list[ViewResult]]:
    """The stored tokens, and a result for each source. The first source is the original."""
    p = torch.stack([ready[source].stream.logits for source in sources.values()]).softmax(-1)
    tops = p.topk(TOP).indices
    likely = p[0].topk(min(MOST_STORED, p.shape[1]))
    ids = torch.cat(
        [likely.indices[likely.values >= SMALLEST_STORED * likely.values[0]], tops.flatten()]
    ).unique()
    ids = ids[p[0, ids].argsort(descending=True, stable=True)]
    texts = {token: token_text(tokenizer, token) for token in ids.tolist()}
    distances = {name: [0.0] for name in DISTANCES}
    if len(p) > 1:
        distances = {name: [0.0, *rounded(measure(p[0], p[1:]))] for name, measure in DISTANCES.items()}

    def tokens(row: int, which: torch.Tensor) -> tuple[Token, ...]:
        pairs = zip(which.tolist(), rounded(p[row, which]), strict=True)
        return tuple(Token(id=token, text=texts[token], probability=value) for token, value in pairs)

    return tokens(0, ids), [
        ViewResult(
            name=name,
            picture=ready[source].picture,
            boxes=source.view.boxes,
            distance=distances[distance][row],
            distances={measure: values[row] for measure, values in distances.items()},
            top=tokens(row, tops[row]),
            probabilities=tuple(rounded(p[row, ids])),
        )
        for row, (name, source) in enumerate(sources.items())
    ]
