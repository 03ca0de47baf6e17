"""The table of lessons, and their HTML. Lessons show stored runs, so no model is called."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from vlmcd.cases.document import AnyCase
from vlmcd.examples import picks, stored_case
from vlmcd.learn import facts
from vlmcd.learn.facts import LessonControls, LessonFacts
from vlmcd.render.html import PictureUrl
from vlmcd.render.macros import find_macro, with_templates_of
from vlmcd.settings import VIEWS

_templates = with_templates_of("learn")


@dataclass(frozen=True)
class Lesson:
    label: str
    run: str  # the name of the stored case that it shows; {} stands for the number of the chosen option
    facts: Callable[[Any, LessonControls], LessonFacts]  # computes what its template shows from that case
    options: int = 1  # how many questions, pictures or views the student can choose from

    def case(self, controls: LessonControls) -> AnyCase:
        return stored_case(self.run.format(controls.pick))


# A lesson's name is that of its template, and the end of its address: #learn/prior.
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


def changed_settings(lesson: Lesson, controls: LessonControls) -> dict[str, Any]:
    """The settings and the method in which the lesson's controls now differ from its stored run."""
    case = lesson.case(controls)
    changes = controls.model_dump(include={"alpha", "beta"}, exclude_defaults=True)
    view = lesson.facts(case, controls).get("view")
    return changes | ({"method": view.name} if view and view.name != case.selected else {})


def render_lesson(name: str, controls: LessonControls, picture_url: PictureUrl) -> str:
    """Draws the list of lessons and this one. Its text always describes the first example."""
    lesson = LESSONS[name]

    def part(macro: str, state: LessonControls, *more: Any) -> Markup:
        case = lesson.case(state)
        known = lesson.facts(case, state) | {"controls": state}
        return Markup(find_macro(f"learn/{name}_{macro}", _templates)(case, known, *more))

    text = part("text", LessonControls())
    exercise = part("exercise", controls)
    stage = part("stage", controls, picture_url)
    course = find_macro("learn/frame_course", _templates)
    return course(LESSONS, name, lesson.case(controls), text, exercise, stage)
