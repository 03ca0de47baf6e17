"""The numbers that each lesson shows, computed from stored cases. Recomputing a contrast imports torch."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from pydantic import Field

from vlmcd.cases.types import AskCase, Candidate, CaptionCase, ViewResult
from vlmcd.evaluate.metrics.scoring import auc
from vlmcd.evaluate.reports.report import open_report, shipped_reports
from vlmcd.examples import picks, stored_case
from vlmcd.examples.margins import COMPARED, stored_margins
from vlmcd.methods.table import METHODS
from vlmcd.render.cards import token_labels, yes_share
from vlmcd.settings import Checked
from vlmcd.text.sentences import is_right

LessonFacts = dict[str, Any]

WIDEST_MARGIN = 10  # log-odds at either end of a strip
# The plainly false phrases in the stored captions, for each of DETAIL_EXAMPLES. They are model-labelled.
FALSE_PHRASES = (
    {"three trees": "There are two."},
    {"Four apples and one green apple": "There are three apples in all."},
)


class LessonControls(Checked):
    """The values of the open lesson's controls."""

    pick: int = Field(default=0, ge=0)  # which of its options is chosen
    guess: str = ""  # the student's answer to its question; the true answer is hidden while this is empty
    alpha: float = Field(default=1.0, ge=0, le=3)
    beta: float = Field(default=0.1, ge=0.01, le=1)
    shift: float = Field(default=0.0, ge=-4, le=8)


def selected_view(case: AskCase) -> ViewResult:
    return next(view for view in case.views if view.name == case.selected)


def contrasted(case: AskCase, view: ViewResult, **settings: float) -> tuple[Candidate, ...]:
    from vlmcd.cases import replay

    return replay.contrast(case, view, case.settings.changed(**settings))


def best(candidates: Sequence[Candidate]) -> Candidate:
    return max(candidates, key=lambda candidate: candidate.final)


def table(case: AskCase, candidates: Sequence[Candidate], count: int) -> LessonFacts:
    """The rows of a lesson's table: the `count` likeliest tokens, and the winner after the contrast."""
    winner = best(candidates)
    rows = list(dict.fromkeys([*candidates[:count], winner]))
    labels = token_labels([row.text for row in rows])
    return {
        "rows": list(zip(labels, rows, strict=True)),
        "winner": winner,
        "answer": labels[rows.index(winner)],
        "right": is_right(winner.text, case.truth),
    }


def prior(case: AskCase, controls: LessonControls) -> LessonFacts:
    return {
        "blank": stored_case(f"prior-{controls.pick}-blank"),
        "questions": [example.question for example in picks.PRIOR_EXAMPLES],
    }


def views(case: AskCase, controls: LessonControls) -> LessonFacts:
    return {
        "view": selected_view(case),
        "cases": [stored_case(f"views-{number}") for number in range(len(picks.VIEW_EXAMPLES))],
    }


def subtraction(case: AskCase, controls: LessonControls) -> LessonFacts:
    view = selected_view(case)
    candidates = contrasted(case, view, alpha=controls.alpha, beta=controls.beta)
    first, second = candidates[:2]
    # The tipping point is the alpha at which (1 + alpha) p - alpha p' is the same for both tokens.
    lead = first.original - second.original
    lead_in_view = view.probabilities[0] - view.probabilities[1]
    return table(case, candidates, 2) | {
        "view": view,
        "tipping": lead / (lead_in_view - lead),
        "ratio": second.original / first.original,
    }


def cutoff(case: AskCase, controls: LessonControls) -> LessonFacts:
    view = selected_view(case)
    candidates = contrasted(case, view, beta=controls.beta)
    return table(case, candidates, 6) | {
        "view": view,
        "level": controls.beta * candidates[0].original,
        "kept": sum(candidate.kept for candidate in candidates),
        "intruder": best(contrasted(case, view, beta=0.01)),
    }


def worse(case: AskCase, controls: LessonControls) -> LessonFacts:
    others = sorted(case.views[1:], key=lambda view: -view.distance)  # the selected view is first
    right, wrong = case.first_tokens[:2]
    alpha = case.settings.alpha
    return table(case, contrasted(case, others[controls.pick]), 2) | {
        "view": others[controls.pick],
        "names": [view.name for view in others],
        # For each view: how far the right token leads in it, and whether that token wins after the contrast.
        "leads": [
            (
                view,
                view.probabilities[0] - view.probabilities[1],
                best(contrasted(case, view)).text == right.text,
            )
            for view in others
        ],
        "lead": right.probability - wrong.probability,
        "tipping": (1 + alpha) / alpha * (right.probability - wrong.probability),
    }


def captions(case: CaptionCase, controls: LessonControls) -> LessonFacts:
    report = open_report(shipped_reports()["captions"])
    mistakes = [
        (caption.variant.title, phrase, correction)
        for caption in case.captions.values()
        for phrase, correction in FALSE_PHRASES[controls.pick].items()
        if phrase in caption.text
    ]
    return {
        "mistakes": mistakes,
        "titles": [example.title for example in picks.DETAIL_EXAMPLES],
        "photos": report.pictures,
        "results": {result.arm.name: result for result in report.results},
    }


def scores(method: str, shift: float = 0) -> LessonFacts:
    """A method's scores, and a dot for each question: (x and y in percent, the thing is there, the text)."""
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


def score(case: AskCase, controls: LessonControls) -> LessonFacts:
    nudged = stored_case("nudged")
    assert isinstance(nudged, AskCase)
    corner = selected_view(case)
    return {
        "rows": [scores(method, controls.shift * (method == "plain")) for method in COMPARED],
        "present": fmean(answer.item.truth == ("yes",) for answer in stored_margins("plain")),
        "nudged": nudged,
        "noise": selected_view(nudged),
        "corner": corner,
        "corner_yes": yes_share(case, corner),
    }


def why(case: AskCase, controls: LessonControls) -> LessonFacts:
    return {
        "questions": [each.question for each in picks.WHY_EXAMPLES],
        "captioned": stored_case("why-caption"),
    }
