"""Chooses the tokens and values that cards and charts show. The page and the print figure both draw these."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from PIL import Image

from vlmcd.cases.types import AskCase, Candidate, Step, Text, ViewResult
from vlmcd.settings import Box, DistanceName

TOKEN_COLOURS = ("#3b82d6", "#1fa98f", "#d9659a", "#b59a2b", "#8d93a1")  # legible in light and dark mode
VISIBLE = 0.005  # a smaller probability draws no bar
PROMINENT = 0.02  # a token gets a row of its own if its probability reaches this anywhere
FEWEST_ROWS = 2
DISTANCE_LABELS: dict[DistanceName, str] = {
    "l2": "L2",
    "l1": "L1",
    "l3": "L3",
    "linf": "L∞",
    "cosine": "Cosine",
    "kl": "KL",
    "emd": "EMD",
}
TokenT = TypeVar("TokenT")


class TokenBar(NamedTuple):
    label: str
    colour: str
    probability: float


@dataclass(frozen=True)
class Card:
    """One view of an answered picture."""

    name: str
    picture: Image.Image
    note: str
    selected: bool
    score: float  # the value by which the method selects a view
    score_text: str
    bars: list[TokenBar]  # its first token; all cards of a case show the same tokens
    outlines: tuple[Box, ...]  # on the original: where the method found its evidence


@dataclass(frozen=True)
class StepBars:
    """The prominent candidates of one step, and a series of probabilities for each stage of the rule."""

    candidates: list[Candidate]
    labels: list[str]
    series: dict[str, list[float]]  # "original", "contrast" if a view was used, and "final"


def token_labels(texts: Sequence[str]) -> list[str]:
    """Labels for tokens that are shown together. Spaces are spelled out only to tell two tokens apart."""
    labels: list[str] = []
    for text in texts:
        visible = text.replace("\n", "↵").replace("\t", "⇥")
        if visible.strip() and visible.strip() not in labels:
            labels.append(visible.strip())
        elif visible == " ":
            labels.append("(space)")
        else:
            labels.append(visible.replace(" ", "␣") if " " in visible else f"{visible} (no space)")
    return labels


def percent(probability: float) -> str:
    if 0 < probability < VISIBLE:
        return "<1%"
    return ">99%" if 0.995 < probability < 1 else f"{probability:.0%}"


def adds_evidence(case: AskCase) -> bool:
    """Whether the views add to the original, where those of other methods are subtracted from it."""
    return case.about.evidence == "yes"


def yes_share(case: AskCase, view: ViewResult) -> float:
    """p(yes) / (p(yes) + p(no)) for the view's first token."""
    yes, no = case.answers.pooled(view.probabilities)
    return yes / (yes + no) if yes else 0.0


def score_name(case: AskCase) -> str:
    """What `Card.score` measures."""
    return "yes" if adds_evidence(case) else DISTANCE_LABELS[case.settings.distance]


def _prominent(tokens: Iterable[TokenT], peak: Callable[[TokenT], float], most: int) -> list[TokenT]:
    """The tokens that get a row, by the highest probability that each has in any series."""
    ranked = sorted(tokens, key=peak, reverse=True)[:most]
    return ranked[:FEWEST_ROWS] + [token for token in ranked[FEWEST_ROWS:] if peak(token) >= PROMINENT]


def _bars(labels: Sequence[str], probabilities: Iterable[float]) -> list[TokenBar]:
    return list(map(TokenBar, labels, TOKEN_COLOURS, probabilities))


def cards(case: AskCase) -> list[Card]:
    """A card for each view, with the original first. The tokens that begin the answers always have a bar."""
    written = {step.token for text in case.texts.values() for step in text.steps[:1] if not step.forced}

    def peak(index: int) -> float:
        is_written = case.first_tokens[index].id in written
        return is_written + max(view.probabilities[index] for view in case.views)

    shown = sorted(_prominent(range(len(case.first_tokens)), peak, 4))
    labels = token_labels([case.first_tokens[index].text for index in shown])
    # A "no" has no place in the picture to point to.
    points = adds_evidence(case) and case.answer.lower().startswith("yes")
    outlines = next((view.boxes for view in case.views if view.name == case.selected and points), ())

    def card(view: ViewResult) -> Card:
        score = yes_share(case, view) if adds_evidence(case) else view.distance
        return Card(
            name=view.name,
            picture=view.picture,
            note=view.note,
            selected=view.name == case.selected,
            score=score,
            score_text=percent(score) if adds_evidence(case) else f"{score:.3f}",
            bars=_bars(labels, (view.probabilities[index] for index in shown)),
            outlines=outlines if view.name == "original" else (),
        )

    return [card(view) for view in case.views]


def step_bars(step: Step, most: int) -> StepBars:
    """At most `most` candidates, in the model's own order. The chosen one is always among them."""

    def peak(each: Candidate) -> float:
        return (each.id == step.token) + max(each.original, each.contrast or 0, each.final)

    rows = _prominent(step.candidates, peak, most)
    rows.sort(key=lambda row: -row.original)
    series = {"original": [row.original for row in rows]}
    if step.view:
        series["contrast"] = [row.contrast or 0 for row in rows]
    series["final"] = [row.final for row in rows]
    return StepBars(rows, token_labels([row.text for row in rows]), series)


def compared_bars(texts: Iterable[Text]) -> list[list[TokenBar]]:
    """For each text, the final probabilities of the same few first tokens.

    Tokens are matched by their label, because another model has other ids.
    """
    finals = []
    for text in texts:
        finals.append(final := defaultdict[str, float](float))
        for candidate in text.first_choice.candidates if text.first_choice else ():
            final[token_labels([candidate.text])[0]] += candidate.final
    every = dict.fromkeys(label for final in finals for label in final)
    labels = _prominent(every, lambda label: max(final[label] for final in finals), 4)
    labels.sort(key=lambda label: -finals[0][label])
    return [_bars(labels, (final[label] for label in labels)) for final in finals]
