"""What each lesson says and draws, worked out from stored cases. Those with a slider import torch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from vlmcd.cases.types import AskCase, Candidate, ViewResult
from vlmcd.examples import picks, stored_case
from vlmcd.render.cards import token_labels
from vlmcd.render.verdict import is_right

if TYPE_CHECKING:
    from vlmcd.learn.lessons import Knobs

Facts = dict[str, Any]


def selected_view(case: AskCase) -> ViewResult:
    return next(view for view in case.views if view.name == case.selected)


def contrasted(case: AskCase, view: ViewResult, **settings: float) -> tuple[Candidate, ...]:
    from vlmcd.decoding import replay

    return replay.contrast(case, view, case.settings.changed(**settings))


def best(candidates: Sequence[Candidate]) -> Candidate:
    return max(candidates, key=lambda candidate: candidate.final)


def table(case: AskCase, candidates: Sequence[Candidate], count: int) -> Facts:
    """The likeliest tokens by name, and the one that wins."""
    winner = best(candidates)
    rows = list(dict.fromkeys([*candidates[:count], winner]))
    labels = token_labels([row.text for row in rows])
    return {
        "rows": list(zip(labels, rows, strict=True)),
        "winner": winner,
        "answer": labels[rows.index(winner)],
        "right": is_right(winner.text, case.truth),
    }


def prior(case: AskCase, knobs: "Knobs") -> Facts:
    return {
        "blank": stored_case(f"prior-{knobs.pick or 0}-blank"),
        "questions": [example.question for example in picks.PRIOR_EXAMPLES],
    }


def views(case: AskCase, knobs: "Knobs") -> Facts:
    return {
        "view": selected_view(case),
        "cases": [stored_case(f"views-{number}") for number in range(len(picks.VIEW_EXAMPLES))],
    }


def subtraction(case: AskCase, knobs: "Knobs") -> Facts:
    view = selected_view(case)
    candidates = contrasted(case, view, alpha=knobs.alpha, beta=knobs.beta)
    first, second = candidates[:2]
    # Where (1 + alpha) p - alpha p' is the same for both.
    lead, lead_in_view = first.original - second.original, view.probabilities[0] - view.probabilities[1]
    return table(case, candidates, 2) | {
        "view": view,
        "knobs": knobs,
        "tipping": lead / (lead_in_view - lead),
        "ratio": second.original / first.original,
    }


def cutoff(case: AskCase, knobs: "Knobs") -> Facts:
    view = selected_view(case)
    candidates = contrasted(case, view, beta=knobs.beta)
    return table(case, candidates, 6) | {
        "view": view,
        "beta": knobs.beta,
        "level": knobs.beta * candidates[0].original,
        "kept": sum(candidate.kept for candidate in candidates),
        "intruder": best(contrasted(case, view, beta=0.01)),
    }


def worse(case: AskCase, knobs: "Knobs") -> Facts:
    others = case.views[1:]
    view = selected_view(case) if knobs.pick is None else others[knobs.pick]
    outcomes = [is_right(best(contrasted(case, other)).text, case.truth) for other in others]
    return table(case, contrasted(case, view), 2) | {
        "view": view,
        "names": [other.name for other in others],
        "harmless": sum(outcomes),
    }
