"""The table of lessons, and their HTML. No model is called."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup
from pydantic import Field

from vlmcd.cases.document import AnyCase
from vlmcd.examples import picks, stored_case
from vlmcd.learn import facts
from vlmcd.render.html import PictureUrl, macro
from vlmcd.settings import VIEWS, Checked, look_up


class Knobs(Checked):
    """Which lesson is open, and how its controls stand."""

    lesson: str = "prior"
    pick: int | None = Field(default=None, ge=0)  # None: the lesson's own first choice
    alpha: float = Field(default=1.0, ge=0, le=3)
    beta: float = Field(default=0.1, ge=0.01, le=1)
    shift: float = Field(default=0.0, ge=-4, le=8)


@dataclass(frozen=True)
class Lesson:
    label: str
    run: str  # the stored case that it shows and opens; {} stands for the pick
    facts: Callable[[Any, Knobs], Any]  # what its template needs, from that case and the controls
    picks: int = 1


LESSONS = {
    "prior": Lesson("Hallucination", "prior-{}", facts.prior, len(picks.PRIOR_EXAMPLES)),
    "views": Lesson("Views", "views-{}", facts.views, len(picks.VIEW_EXAMPLES)),
    "subtraction": Lesson("Subtraction", "subtraction", facts.subtraction),
    "cutoff": Lesson("Cutoff", "cutoff", facts.cutoff),
    "worse": Lesson("When it hurts", "worse", facts.worse, len(VIEWS)),
    "captions": Lesson("Captions", "detail-{}", facts.captions, len(picks.DETAIL_EXAMPLES)),
    "score": Lesson("Score and sight", "zoom", facts.score),
    "why": Lesson("Where it looked", "why-{}", facts.why, len(picks.WHY_EXAMPLES)),
}


def read_knobs(values: Any) -> Knobs:
    """From what a browser sent."""
    knobs = Knobs.checked(**values) if isinstance(values, dict) else Knobs()
    lesson = look_up("lesson", knobs.lesson, LESSONS)
    pick = None if knobs.pick is None else min(knobs.pick, lesson.picks - 1)
    return knobs.changed(lesson=knobs.lesson.strip().lower(), pick=pick)


def lesson_case(knobs: Knobs) -> AnyCase:
    return stored_case(LESSONS[knobs.lesson].run.format(knobs.pick or 0))


def lesson_changes(values: dict[str, Any]) -> dict[str, Any]:
    """The settings and the method in which a lesson's controls now differ from its stored run."""
    knobs = read_knobs(values)
    case = lesson_case(knobs)
    moved = {name: getattr(knobs, name) for name in ("alpha", "beta") if name in values}
    changes = {name: value for name, value in moved.items() if value != getattr(case.settings, name)}
    view = LESSONS[knobs.lesson].facts(case, knobs).get("view")
    return changes | ({"method": view.name} if view and view.name != getattr(case, "selected", None) else {})


def render_stage(knobs: Knobs, picture_url: PictureUrl) -> str:
    """The part that follows the controls."""
    case = lesson_case(knobs)
    return macro(
        f"lessons/{knobs.lesson}", "stage", case, LESSONS[knobs.lesson].facts(case, knobs), picture_url
    )


def render_lesson(name: str, picture_url: PictureUrl) -> str:
    knobs, template = Knobs(lesson=name), f"lessons/{name}"
    case = lesson_case(knobs)
    known = LESSONS[name].facts(case, knobs)
    parts = {part: Markup(macro(template, part, case, known)) for part in ("text", "exercise")}
    stage = Markup(render_stage(knobs, picture_url))
    return macro("lessons/frame", "lesson", name, list(LESSONS), case, stage=stage, **parts)


def render_course(picture_url: PictureUrl) -> str:
    """The list of lessons, open at the first."""
    return macro("lessons/frame", "course", LESSONS, Markup(render_lesson(Knobs().lesson, picture_url)))
