"""What each lesson says and draws, worked out from stored cases. Those with a slider import torch."""

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

from vlmcd.cases.types import AskCase, Candidate, CaptionCase, ViewResult
from vlmcd.evaluate.metrics.scoring import auc
from vlmcd.evaluate.reports.report import open_report, shipped_reports
from vlmcd.examples import picks, stored_case
from vlmcd.examples.margins import COMPARED, stored_margins
from vlmcd.methods.table import METHODS
from vlmcd.render.cards import token_labels, yes_share
from vlmcd.text.sentences import is_right

if TYPE_CHECKING:
    from vlmcd.learn.lessons import Knobs

LessonFacts = dict[str, Any]

WIDEST_MARGIN = 10  # log-odds at either end of a strip


def selected_view(case: AskCase) -> ViewResult:
    return next(view for view in case.views if view.name == case.selected)


def contrasted(case: AskCase, view: ViewResult, **settings: float) -> tuple[Candidate, ...]:
    from vlmcd.cases import replay

    return replay.contrast(case, view, case.settings.changed(**settings))


def best(candidates: Sequence[Candidate]) -> Candidate:
    return max(candidates, key=lambda candidate: candidate.final)


def table(case: AskCase, candidates: Sequence[Candidate], count: int) -> LessonFacts:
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


def prior(case: AskCase, knobs: "Knobs") -> LessonFacts:
    return {
        "blank": stored_case(f"prior-{knobs.pick or 0}-blank"),
        "questions": [example.question for example in picks.PRIOR_EXAMPLES],
    }


def views(case: AskCase, knobs: "Knobs") -> LessonFacts:
    return {
        "view": selected_view(case),
        "cases": [stored_case(f"views-{number}") for number in range(len(picks.VIEW_EXAMPLES))],
    }


def subtraction(case: AskCase, knobs: "Knobs") -> LessonFacts:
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


def cutoff(case: AskCase, knobs: "Knobs") -> LessonFacts:
    view = selected_view(case)
    candidates = contrasted(case, view, beta=knobs.beta)
    return table(case, candidates, 6) | {
        "view": view,
        "beta": knobs.beta,
        "level": knobs.beta * candidates[0].original,
        "kept": sum(candidate.kept for candidate in candidates),
        "intruder": best(contrasted(case, view, beta=0.01)),
    }


def worse(case: AskCase, knobs: "Knobs") -> LessonFacts:
    others = case.views[1:]
    view = selected_view(case) if knobs.pick is None else others[knobs.pick]
    outcomes = [bool(is_right(best(contrasted(case, other)).text, case.truth)) for other in others]
    return table(case, contrasted(case, view), 2) | {
        "view": view,
        "names": [other.name for other in others],
        "harmless": sum(outcomes),
    }


def captions(case: CaptionCase, knobs: "Knobs") -> LessonFacts:
    report = open_report(shipped_reports()["captions"])
    return {
        "titles": [example.title for example in picks.DETAIL_EXAMPLES],
        "photos": report.pictures,
        "results": {result.arm.name: result for result in report.results},
    }


def scores(method: str, shift: float = 0) -> LessonFacts:
    """A method's figures, and a dot for each question: x and y in percent, present or not, and its text."""
    answers = stored_margins(method)
    leans = [((answer.margin or 0) + shift, answer.item.truth == ("yes",)) for answer in answers]
    dots = [
        (
            50 + 49 * max(-1, min(1, margin / WIDEST_MARGIN)),
            (12 if present else 58) + number * 13 % 31,  # spread out, and the same at every redraw
            present,
            answer.item.prompt,
        )
        for number, (answer, (margin, present)) in enumerate(zip(answers, leans, strict=True))
    ]
    return {
        "title": METHODS[method].title + (", nudged" if shift else ""),
        "dots": dots,
        "accuracy": fmean((margin > 0) == present for margin, present in leans),
        "yes": fmean(margin > 0 for margin, _ in leans),
        "auc": auc(
            answer._replace(margin=margin) for answer, (margin, _) in zip(answers, leans, strict=True)
        ),
    }


def score(case: AskCase, knobs: "Knobs") -> LessonFacts:
    nudged = stored_case("nudged")
    assert isinstance(nudged, AskCase)
    corner = selected_view(case)
    return {
        "rows": [scores(method, knobs.shift * (method == "plain")) for method in COMPARED],
        "present": fmean(answer.item.truth == ("yes",) for answer in stored_margins("plain")),
        "shift": knobs.shift,
        "nudged": nudged,
        "noise": selected_view(nudged),
        "corner": corner,
        "corner_yes": yes_share(case, corner),
    }


def why(case: AskCase, knobs: "Knobs") -> LessonFacts:
    return {
        "questions": [each.question for each in picks.WHY_EXAMPLES],
        "captioned": stored_case("why-caption"),
    }
