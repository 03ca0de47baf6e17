"""The views' cards as plain data, for the page and the print figure alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from vlmcd.cases.types import AskCase, ViewResult
from vlmcd.settings import Box, DistanceName

TOKEN_COLOURS = ("#3b82d6", "#1fa98f", "#d9659a", "#b59a2b", "#8d93a1")  # each reads on light and on dark
VISIBLE = 0.005  # a smaller probability draws no bar
DISTANCE_LABELS: dict[DistanceName, str] = {
    "l2": "L2",
    "l1": "L1",
    "l3": "L3",
    "linf": "L∞",
    "cosine": "Cosine",
    "kl": "KL",
    "emd": "EMD",
}


@dataclass(frozen=True)
class SharedToken:
    label: str
    colour: str
    index: int  # in the case's `first_tokens`


@dataclass(frozen=True)
class Card:
    name: str
    picture: Image.Image
    distance: float
    selected: bool
    probabilities: tuple[float, ...]  # one for each shared token
    outlines: tuple[Box, ...]  # on the original: where the method found its evidence


def token_labels(texts: Sequence[str]) -> list[str]:
    """Tokens shown together, likeliest first. Spaces are spelled out only to tell two of them apart."""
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


def shared_tokens(case: AskCase, count: int = 4) -> list[SharedToken]:
    """The rows of every card: both answers' first tokens, then the likeliest in any view."""
    answered = {text.steps[0].token for text in (case.plain, case.contrasted) if text.steps}

    def importance(index: int) -> tuple[bool, float]:
        return case.first_tokens[index].id in answered, max(view.probabilities[index] for view in case.views)

    ranked = sorted(range(len(case.first_tokens)), key=importance, reverse=True)[:count]
    indices = sorted(ranked[:3] + [index for index in ranked[3:] if importance(index) >= (False, VISIBLE)])
    labels = token_labels([case.first_tokens[index].text for index in indices])
    return [SharedToken(*row) for row in zip(labels, TOKEN_COLOURS, indices, strict=False)]


def cards(case: AskCase, tokens: Sequence[SharedToken]) -> list[Card]:
    """The original first."""
    # A "no" has no place in the picture to point to.
    found = adds_evidence(case) and case.answer.lower().startswith("yes")
    evidence = [view.boxes for view in case.views if view.name == case.selected and found]
    return [
        Card(
            view.name,
            view.picture,
            view.distance,
            view.name == case.selected,
            tuple(view.probabilities[token.index] for token in tokens),
            evidence[0] if evidence and view.name == "original" else (),
        )
        for view in case.views
    ]


def compared_tokens(cases: Sequence[AskCase], count: int = 4) -> tuple[list[SharedToken], list[list[float]]]:
    """The rows that several methods' cards share, and each method's final probabilities for them."""
    steps = [{c.id: c for step in case.contrasted.steps[:1] for c in step.candidates} for case in cases]
    every = sorted((c for step in steps for c in step.values()), key=lambda c: -max(c.original, c.final))
    rows = sorted(list({c.id: c for c in every}.values())[:count], key=lambda c: -c.original)
    labels = token_labels([row.text for row in rows])
    tokens = [SharedToken(*row) for row in zip(labels, TOKEN_COLOURS, range(count), strict=False)]
    return tokens, [[step[row.id].final if row.id in step else 0.0 for row in rows] for step in steps]
