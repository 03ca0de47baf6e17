"""Checks claims: finds the objects that a text names, and scores how well the picture supports each.

The score combines several signals from the model itself. To add one, write its function and list it in
`SIGNALS`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PIL import Image

from vlmcd import progress
from vlmcd.cases.explanations import Claim
from vlmcd.explain.passage import Passage
from vlmcd.explain.scoring import entropies
from vlmcd.generation.recording import significant
from vlmcd.methods.views import View, Views
from vlmcd.methods.yes_no import YesNo
from vlmcd.methods.zoom import CORNERS
from vlmcd.models.family import ZERO_WIDTH_SPACE
from vlmcd.models.running.backend import Backend, Source
from vlmcd.settings import Box, Settings
from vlmcd.text.nouns import Noun, claimed_nouns, is_there

WINDOW = 1000  # characters: a longer text is read in windows, so that it fits any model's context
LEAD_IN = 200  # characters of context before the first noun of a later window
STATUS = "Checking the claims…"


class Checker:
    """Checks texts about one picture. Settings and adapters do not affect it."""

    def __init__(self, backend: Backend, picture: Image.Image) -> None:
        self.backend = backend
        self.views = Views(picture, Settings())
        self._answers = YesNo.of(backend.family.tokenizer)
        self._odds: dict[Source, float] = {}

    def ask(self, view: View, questions: Sequence[str]) -> list[float]:
        """The log-odds of yes for each question about this view. Answers are cached."""
        sources = [Source(view, question) for question in questions]
        for streams in self.backend.prefill(source for source in sources if source not in self._odds):
            progress.report(STATUS)
            for source, ready in streams.items():
                self._odds[source] = float(self._answers.log_odds(ready.stream.logits))
        return [self._odds[source] for source in sources]

    def claims(self, text: str) -> list[Claim]:
        """A claim for every mention, in order. All mentions of an object get the support of the first."""
        nouns = claimed_nouns(text)
        first: dict[str, Noun] = {}
        for noun in nouns:
            first.setdefault(noun.name, noun)
        # Each signal's weighted value. Support stays 0 until every signal has been measured once.
        terms = {name: dict.fromkeys(SIGNALS, -math.inf) for name in first}

        def support(name: str) -> float:
            return (1 + math.tanh((BIAS + sum(terms[name].values())) / 2)) / 2  # a sigmoid that takes -inf

        for key, signal in SIGNALS.items():
            for view in [*map(self.views.part, signal.crops)] or [self.views["original"]]:
                unsettled = [noun for name, noun in first.items() if support(name) < SETTLED]
                for noun, value in zip(unsettled, signal.measure(self, view, text, unsettled), strict=True):
                    terms[noun.name][key] = max(terms[noun.name][key], signal.weight * value)
        return [
            Claim(text=text[start:end], start=start, end=end, support=significant(support(name)))
            for start, end, name in nouns
        ]


@dataclass(frozen=True)
class Signal:
    """One piece of evidence for or against each object that a text names."""

    weight: float  # negative if a high value speaks against the object
    measure: Callable[[Checker, View, str, Sequence[Noun]], list[float]]  # a value for each noun of the text
    crops: tuple[Box, ...] = ()  # measured in place of the whole picture; the most favourable crop counts


def yes_log_odds(checker: Checker, view: View, text: str, nouns: Sequence[Noun]) -> list[float]:
    """The log-odds of a yes to "Is there a ... in the image?"."""
    return checker.ask(view, [is_there(noun.name) for noun in nouns])


def entropy(checker: Checker, view: View, text: str, nouns: Sequence[Noun]) -> list[float]:
    """The entropy of the next token where each noun begins, with the text read as the model's caption."""
    family = checker.backend.family
    source = Source(view, family.caption_prompt)
    text = text.replace(ZERO_WIDTH_SPACE, " ")
    values: list[float] = []
    while rest := nouns[len(values) :]:
        progress.report(STATUS)
        start = max(0, rest[0].start - LEAD_IN if values else rest[0].end - WINDOW)
        inside = [rest[0], *(noun for noun in rest[1:] if noun.end <= start + WINDOW)]
        window = text[start : inside[-1].end].lstrip()
        shift = inside[-1].end - len(window)
        passage = Passage.typed(family, checker.views, source, window)
        places = [passage.tokens_of((noun.start - shift, noun.end - shift)).start for noun in inside]
        values += entropies(checker.backend, source, passage.tokens, places)
    return values


# support = sigmoid(BIAS + the weighted signals). It is a score, not a probability, and the weights were
# chosen for SmolVLM-256M. Keep the signal with crops last: its remaining crops are skipped for an object
# whose support has reached SETTLED, as they could only raise it.
SIGNALS = {
    "whole picture": Signal(0.25, yes_log_odds),
    "entropy": Signal(-0.4, entropy),
    "best corner": Signal(0.35, yes_log_odds, crops=tuple(CORNERS.values())),
}
BIAS = -0.9
SETTLED = 0.85
