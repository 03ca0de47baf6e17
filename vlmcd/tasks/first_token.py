"""The first-token figures of a case's views: enough to draw them again, for any alpha, beta or distance."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cache
from typing import Any

import torch
from PIL import Image, ImageDraw
from torch import Tensor

from vlmcd.cases.types import AskCase, Text, Token, ViewResult
from vlmcd.methods.distances import DISTANCES
from vlmcd.models.family import Family
from vlmcd.models.running.backend import Ready, Source
from vlmcd.settings import DistanceName
from vlmcd.tasks.recording import rounded, significant, token_text

TOP = 5
MOST_STORED = 200
SMALLEST_STORED = 1e-3  # relative to the likeliest token: below any beta that a slider offers
LIFTED = 80  # tokens, at each of these strengths:
ALPHAS = (0.25, 0.5, 1, 2, 4, 10)


@cache
def no_picture() -> Image.Image:
    """A crossed-out frame, for the card of a stream that has none."""
    frame = Image.new("RGB", (256, 256), "#d9d8d3")
    for line in ((0, 0, 255, 255), (0, 255, 255, 0)):
        ImageDraw.Draw(frame).line(line, "#8d93a1", 3)
    return frame


class FirstTokens:
    """Describes sets of views. Work over the whole vocabulary is done once for a view that sets share."""

    def __init__(
        self, family: Family, ready: Mapping[Source, Ready], sets: Iterable[Mapping[str, Source]]
    ) -> None:
        self.family, self.ready = family, ready
        self._companions: dict[Source, dict[Source, None]] = {}
        for sources in sets:
            self._companions.setdefault(sources["original"], {}).update(dict.fromkeys(sources.values()))
        self._p: dict[Source, Tensor] = {}
        self._offsets: dict[Source, float] = {}
        self._tops: dict[Source, tuple[Token, ...]] = {}
        self._likely: dict[Source, list[int]] = {}
        self._distances: dict[tuple[Source, Source], dict[DistanceName, float]] = {}
        self._described: dict[Hashable, dict[str, Any]] = {}

    def describe(self, sources: Mapping[str, Source], case: AskCase, text: Text) -> dict[str, Any]:
        """A case's `first_tokens`, `views` and `pending`, for one of the sets. `text` is its answer."""
        uncut = (
            text.steps[0].view if text.steps and case.about.beta(case.settings) < SMALLEST_STORED else None
        )
        key = id(sources), len(self.ready), uncut
        if key not in self._described:
            finished = {name: source for name, source in sources.items() if source in self.ready}
            self._described[key] = {"pending": tuple(name for name in sources if name not in finished)}
            if "original" in finished:
                self._measure(sources["original"])
                more = self._liftable(sources["original"], sources[uncut], text) if uncut else []
                self._described[key] |= self._describe(finished, more, case.settings.distance)
        return self._described[key]

    def _liftable(self, original: Source, contrast: Source, text: Text) -> list[int]:
        """With no cutoff, contrast can lift a token that is unlikely in every view."""
        own, other = (self.ready[source].stream.logits for source in (original, contrast))
        lifted = torch.stack([own + alpha * (own - other) for alpha in ALPHAS]).topk(LIFTED).indices
        return [*lifted.flatten().tolist(), text.steps[0].token, *(c.id for c in text.steps[0].candidates)]

    def _tokens(self, ids: list[int], probabilities: list[float]) -> tuple[Token, ...]:
        return tuple(
            Token(id=token, text=token_text(self.family.tokenizer, token), probability=significant(p))
            for token, p in zip(ids, probabilities, strict=True)
        )

    def _measure(self, original: Source) -> None:
        """Catches up with every view of this original that has become ready."""
        new = [
            s for s in self._companions[original] if s in self.ready and (original, s) not in self._distances
        ]
        if not new:
            return
        logits = torch.stack([self.ready[source].stream.logits for source in new])
        views = logits.softmax(-1)
        top = views.topk(TOP)
        self._p |= zip(new, views, strict=True)
        self._offsets |= zip(new, logits.logsumexp(-1).tolist(), strict=True)
        self._tops |= zip(new, map(self._tokens, top.indices.tolist(), top.values.tolist()), strict=True)
        p = self._p[original]
        measured = {name: rounded(measure(p, views)) for name, measure in DISTANCES.items()}
        for row, source in enumerate(new):
            self._distances[original, source] = {name: values[row] for name, values in measured.items()}
        if original in new:
            likely = p.topk(min(MOST_STORED, len(p)))
            self._likely[original] = likely.indices[
                likely.values >= SMALLEST_STORED * likely.values[0]
            ].tolist()
            self._distances[original, original] = dict.fromkeys(DISTANCES, 0.0)

    def _describe(
        self, sources: Mapping[str, Source], more: list[int], distance: DistanceName
    ) -> dict[str, Any]:
        original = sources["original"]
        tops = (token.id for source in sources.values() for token in self._tops[source])
        stored = torch.tensor(
            sorted({*self._likely[original], *tops, *more}), device=self._p[original].device
        )
        ids = stored[self._p[original][stored].argsort(descending=True, stable=True)]
        rows = torch.stack([self._p[source][ids] for source in sources.values()]).tolist()
        views = [
            ViewResult(
                name=name,
                picture=self.ready[source].picture or no_picture(),
                note=self._note(source),
                boxes=source.view.boxes if source.view else (),
                distance=self._distances[original, source][distance],
                distances=self._distances[original, source],
                top=self._tops[source],
                probabilities=tuple(map(significant, row)),
                offset=self._offsets[source],
            )
            for (name, source), row in zip(sources.items(), rows, strict=True)
        ]
        return {"first_tokens": self._tokens(ids.tolist(), rows[0]), "views": views}

    def _note(self, source: Source) -> str:
        told = f"Given “{source.system}” {self.family.system_place}." if source.system else ""
        return f"{'' if source.view else 'The model gets no picture at all.'} {told}".strip()
