"""The first-token figures of a case's views: enough to draw them again, for any alpha, beta or distance."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from vlmcd.cases.types import Token, ViewResult
from vlmcd.methods.distances import DISTANCES
from vlmcd.models.backend import Ready, Source
from vlmcd.settings import DistanceName
from vlmcd.tasks.recording import rounded, token_text

TOP = 5
MOST_STORED = 200
SMALLEST_STORED = 1e-3  # relative to the likeliest token: below any beta that a slider offers

Description = tuple[tuple[Token, ...], list[ViewResult]]  # the stored tokens, and a result for each source


class FirstTokens:
    """Describes sets of views. Work over the whole vocabulary is done once for a view that sets share."""

    def __init__(
        self, tokenizer: Any, ready: Mapping[Source, Ready], sets: Iterable[Mapping[str, Source]]
    ) -> None:
        self.tokenizer, self.ready = tokenizer, ready
        self._companions: dict[Source, dict[Source, None]] = {}
        for sources in sets:
            self._companions.setdefault(sources["original"], {}).update(dict.fromkeys(sources.values()))
        self._p: dict[Source, Tensor] = {}
        self._tops: dict[Source, tuple[Token, ...]] = {}
        self._likely: dict[Source, list[int]] = {}
        self._distances: dict[tuple[Source, Source], dict[DistanceName, float]] = {}
        self._described: dict[Hashable, Description] = {}

    def describe(self, sources: Mapping[str, Source], distance: DistanceName) -> Description:
        """The sources are one of the sets, or the part of it that is ready."""
        key = tuple(sources.items()), distance
        if key not in self._described:
            self._measure(sources["original"])
            self._described[key] = self._describe(sources, distance)
        tokens, views = self._described[key]
        return tokens, list(views)

    def _tokens(self, source: Source, ids: list[int]) -> tuple[Token, ...]:
        pairs = zip(ids, rounded(self._p[source][ids]), strict=True)
        return tuple(Token(id=i, text=token_text(self.tokenizer, i), probability=p) for i, p in pairs)

    def _measure(self, original: Source) -> None:
        """Catches up with every view of this original that has become ready."""
        new = [
            s for s in self._companions[original] if s in self.ready and (original, s) not in self._distances
        ]
        for source in new:
            self._p[source] = self.ready[source].stream.logits.softmax(-1)
            self._tops[source] = self._tokens(source, self._p[source].topk(TOP).indices.tolist())
        p = self._p[original]
        if original in new:
            new.remove(original)
            likely = p.topk(min(MOST_STORED, len(p)))
            self._likely[original] = likely.indices[
                likely.values >= SMALLEST_STORED * likely.values[0]
            ].tolist()
            self._distances[original, original] = dict.fromkeys(DISTANCES, 0.0)
        if new:
            views = torch.stack([self._p[source] for source in new])
            measured = {name: rounded(measure(p, views)) for name, measure in DISTANCES.items()}
            for row, source in enumerate(new):
                self._distances[original, source] = {name: values[row] for name, values in measured.items()}

    def _describe(self, sources: Mapping[str, Source], distance: DistanceName) -> Description:
        original = sources["original"]
        tops = (token.id for source in sources.values() for token in self._tops[source])
        stored = torch.tensor(sorted({*self._likely[original], *tops}))
        ids = stored[self._p[original][stored].argsort(descending=True, stable=True)]
        return self._tokens(original, ids.tolist()), [
            ViewResult(
                name=name,
                picture=self.ready[source].picture,
                boxes=source.view.boxes,
                distance=self._distances[original, source][distance],
                distances=self._distances[original, source],
                top=self._tops[source],
                probabilities=tuple(rounded(self._p[source][ids])),
            )
            for name, source in sources.items()
        ]
