"""Records each view's first-token probabilities, so that a case can be redrawn for any alpha or beta."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

import torch
from PIL import Image, ImageDraw
from torch import Tensor

from vlmcd.cases.explanations import Token
from vlmcd.cases.types import AskCase, Text, ViewResult
from vlmcd.generation.recording import significant, token_text
from vlmcd.methods.distances import DISTANCES
from vlmcd.models.family import Family
from vlmcd.models.running.backend import Ready, Source
from vlmcd.settings import DistanceName

TOP = 5
MOST_STORED = 200
SMALLEST_STORED = 1e-3  # relative to the likeliest token: below any beta that a slider offers
LIFTED = 80  # with no cutoff, this many top tokens are stored for each of ALPHAS
ALPHAS = (0.25, 0.5, 1, 2, 4, 10)


@cache
def no_picture() -> Image.Image:
    """A crossed-out frame, for the card of a stream that has no picture."""
    frame = Image.new("RGB", (256, 256), "#d9d8d3")
    for line in ((0, 0, 255, 255), (0, 255, 255, 0)):
        ImageDraw.Draw(frame).line(line, "#8d93a1", 3)
    return frame


class ViewStatistics(NamedTuple):
    """One view's first-token values that need the whole vocabulary, which a case does not store."""

    probabilities: Tensor
    offset: float  # the log-sum-exp of the logits
    top: tuple[Token, ...]
    distances: dict[DistanceName, float]  # from the original


class FirstTokens:
    """Describes the views of several questions. A view that they share is measured once."""

    def __init__(
        self, family: Family, ready: Mapping[Source, Ready], questions: Iterable[Mapping[str, Source]]
    ) -> None:
        self.family, self.ready = family, ready
        self._statistics: dict[Source, dict[Source, ViewStatistics | None]] = {}  # by original, then by view
        for sources in questions:
            self._statistics.setdefault(sources["original"], {}).update(dict.fromkeys(sources.values()))
        self._described: dict[Hashable, dict[str, Any]] = {}

    def describe(self, sources: Mapping[str, Source], case: AskCase, text: Text) -> dict[str, Any]:
        """The case's `first_tokens`, `views` and `pending`. `text` is the method's answer so far."""
        no_cutoff = case.about.beta(case.settings) < SMALLEST_STORED
        lifting = text.steps[0].view if text.steps and no_cutoff else None
        key = id(sources), len(self.ready), lifting
        if key not in self._described:
            finished = {name: source for name, source in sources.items() if source in self.ready}
            self._described[key] = {"pending": tuple(name for name in sources if name not in finished)}
            if "original" in finished:
                more = self._liftable(sources["original"], sources[lifting], text) if lifting else []
                self._described[key] |= self._describe(finished, more, case.settings.distance)
        return self._described[key]

    def _liftable(self, original: Source, contrast: Source, text: Text) -> list[int]:
        """Further tokens to store: with no cutoff, contrast can raise one that is unlikely in every view."""
        own, other = (self.ready[source].stream.logits for source in (original, contrast))
        lifted = torch.stack([own + alpha * (own - other) for alpha in ALPHAS]).topk(LIFTED).indices
        return [*lifted.flatten().tolist(), text.steps[0].token, *(c.id for c in text.steps[0].candidates)]

    def _tokens(self, ids: list[int], probabilities: list[float]) -> tuple[Token, ...]:
        return tuple(
            Token(id=token, text=token_text(self.family.tokenizer, token), probability=significant(p))
            for token, p in zip(ids, probabilities, strict=True)
        )

    def _measure(self, original: Source) -> dict[Source, ViewStatistics]:
        """The statistics of this original's prefilled views. New ones are measured in one batch."""
        statistics = self._statistics[original]
        if new := [source for source, known in statistics.items() if source in self.ready and not known]:
            logits = torch.stack([self.ready[source].stream.logits for source in new])
            views = logits.softmax(-1)
            offsets = logits.logsumexp(-1).tolist()
            top = views.topk(TOP)
            tops = list(map(self._tokens, top.indices.tolist(), top.values.tolist()))
            p = self.ready[original].stream.logits.softmax(-1)
            measured = {name: measure(p, views).tolist() for name, measure in DISTANCES.items()}
            for row, source in enumerate(new):
                distances = {name: significant(d[row]) * (source != original) for name, d in measured.items()}
                statistics[source] = ViewStatistics(views[row], offsets[row], tops[row], distances)
        return {source: known for source, known in statistics.items() if known}

    def _describe(
        self, sources: Mapping[str, Source], more: list[int], distance: DistanceName
    ) -> dict[str, Any]:
        statistics = self._measure(sources["original"])
        p = statistics[sources["original"]].probabilities
        top = p.topk(min(MOST_STORED, len(p)))
        likely = top.indices[top.values >= SMALLEST_STORED * top.values[0]].tolist()
        tops = (token.id for source in sources.values() for token in statistics[source].top)
        stored = torch.tensor(sorted({*likely, *tops, *more}), device=p.device)
        ids = stored[p[stored].argsort(descending=True, stable=True)]
        rows = torch.stack([statistics[source].probabilities[ids] for source in sources.values()]).tolist()
        views = [
            ViewResult(
                name=name,
                picture=self.ready[source].picture or no_picture(),
                note=self._note(source),
                boxes=source.view.boxes if source.view else (),
                distance=statistics[source].distances[distance],
                distances=statistics[source].distances,
                top=statistics[source].top,
                probabilities=tuple(map(significant, row)),
                offset=statistics[source].offset,
            )
            for (name, source), row in zip(sources.items(), rows, strict=True)
        ]
        return {"first_tokens": self._tokens(ids.tolist(), rows[0]), "views": views}

    def _note(self, source: Source) -> str:
        """What sets the stream apart from the original, other than its picture."""
        edited = sorted({layer for edit in source.probe.edits for layer in edit.layers})
        notes = [
            "" if source.view else "The model gets no picture at all.",
            f"Given “{source.system}” {self.family.system_place}." if source.system else "",
            f"The model is edited in layers {edited[0]} to {edited[-1]}." if edited else "",
        ]
        return " ".join(filter(None, notes))
