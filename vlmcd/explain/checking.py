"""Checks claims: finds what a text says about a picture, and scores how well the picture supports each.

An object's score combines several signals from the model itself. To add one, write its function and list it
in `SIGNALS`. Attributes, counts and relations are scored against their rivals, in `rivalry.py`.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch

from vlmcd.cases.explanations import Claim
from vlmcd.explain.passage import Passage
from vlmcd.explain.questioning import Questioner
from vlmcd.explain.rivalry import Belief, weigh
from vlmcd.generation.recording import significant
from vlmcd.methods.zoom import CORNERS
from vlmcd.models.family import ZERO_WIDTH_SPACE
from vlmcd.models.running.backend import Source
from vlmcd.settings import Box
from vlmcd.text.nouns import Noun, claimed_nouns, denied_nouns, is_there
from vlmcd.text.statements import StatementKind, statements

WINDOW = 1000  # characters: a longer text is read in windows, so that it fits any model's context
LEAD_IN = 200  # characters of context before the first noun of a later window
STATUS = "Checking the claims…"


def check(questioner: Questioner, text: str) -> list[Claim]:
    """All claims of the text, in order."""
    claims = [
        *object_claims(questioner, text),
        *_denial_claims(questioner, text),
        *_statement_claims(questioner, text),
    ]
    return sorted(claims, key=lambda claim: claim.start)


def _support(score: float) -> float:
    return significant((1 + math.tanh(score / 2)) / 2)  # a sigmoid that takes -inf


def object_claims(questioner: Questioner, text: str, enough: float = 1) -> list[Claim]:
    """A claim for every mention, in order. All mentions of an object get the support of the first.

    No further crop is tried for an object whose support has reached `enough`.
    """
    nouns = claimed_nouns(text)
    first: dict[str, Noun] = {}
    for noun in nouns:
        first.setdefault(noun.name, noun)
    # Each signal's weighted value. Support stays 0 until every signal has been measured once.
    terms = {name: dict.fromkeys(SIGNALS, -math.inf) for name in first}

    def support(name: str) -> float:
        return _support(BIAS + sum(terms[name].values()))

    for key, signal in SIGNALS.items():
        for crop in signal.crops:
            unsettled = [noun for name, noun in first.items() if support(name) < min(enough, SETTLED)]
            for noun, value in zip(unsettled, signal.measure(questioner, crop, text, unsettled), strict=True):
                terms[noun.name][key] = max(terms[noun.name][key], signal.weight * value)
    return [
        Claim(text=text[start:end], start=start, end=end, support=support(name)) for start, end, name in nouns
    ]


def _denial_claims(questioner: Questioner, text: str) -> list[Claim]:
    """A denial is supported as far as the model says no when it is asked for the thing."""
    nouns = denied_nouns(text)
    return [
        Claim(
            text=text[start:end],
            start=start,
            end=end,
            support=_support(-odds),
            denied=True,
            says=f"no {name}",
        )
        for (start, end, name), odds in zip(nouns, yes_log_odds(questioner, None, text, nouns), strict=True)
    ]


def _statement_claims(questioner: Questioner, text: str) -> list[Claim]:
    found = statements(text)
    return [
        Claim(
            text=text[each.start : each.end],
            start=each.start,
            end=each.end,
            support=statement_support(each.kind, belief),
            kind=each.kind,
            says=each.says,
            rival=rival,
        )
        for each, (belief, rival) in zip(found, weigh(questioner, found, STATUS), strict=True)
    ]


def statement_support(kind: StatementKind, belief: Belief) -> float:
    weights = RELATION_WEIGHTS if kind == "relation" else OTHER_WEIGHTS
    return _support(STATEMENT_BIAS + sum(map(operator.mul, weights, belief)))


@dataclass(frozen=True)
class Signal:
    """One piece of belief for or against each object that a text names."""

    weight: float  # negative if a high value speaks against the object
    measure: Callable[[Questioner, Box | None, str, Sequence[Noun]], list[float]]  # a value for each noun
    crops: tuple[Box | None, ...] = (None,)  # None is the whole picture; the most favourable crop counts


def yes_log_odds(questioner: Questioner, crop: Box | None, text: str, nouns: Sequence[Noun]) -> list[float]:
    """The log-odds of a yes to "Is there a ... in the image?"."""
    return questioner.ask([is_there(noun.name) for noun in nouns], crop, STATUS)


def entropy(questioner: Questioner, crop: Box | None, text: str, nouns: Sequence[Noun]) -> list[float]:
    """The entropy of the next token where each noun begins, with the text read as the model's caption."""
    family = questioner.backend.family
    source = Source(questioner.view(crop), family.caption_prompt)
    text = text.replace(ZERO_WIDTH_SPACE, " ")
    sources: list[Source] = []
    while rest := nouns[len(sources) :]:
        start = max(0, rest[0].start - LEAD_IN if sources else rest[0].end - WINDOW)
        inside = [rest[0], *(noun for noun in rest[1:] if noun.end <= start + WINDOW)]
        window = text[start : inside[-1].end].lstrip()
        shift = inside[-1].end - len(window)
        passage = Passage.typed(family, questioner.views, source, window)
        places = [passage.tokens_of((noun.start - shift, noun.end - shift)).start for noun in inside]
        sources += [replace(source, opening=tuple(passage.tokens[:place])) for place in places]
    return questioner.measure(sources, _entropy_of, STATUS)


def _entropy_of(logits: torch.Tensor) -> torch.Tensor:
    return torch.special.entr(logits.softmax(-1)).sum()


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

# A statement's support = sigmoid(STATEMENT_BIAS + the weighted parts of its belief), fitted for SmolVLM-256M.
STATEMENT_BIAS = 1.0
RELATION_WEIGHTS = Belief(yes=0.15, lead=0.4, likelihood=0.2)
OTHER_WEIGHTS = Belief(yes=0.1, lead=0.6, likelihood=0.12)  # of attributes and counts
