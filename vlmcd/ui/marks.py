"""Adds what a visitor says is true to a result.

A true answer belongs to a question on a picture, and an object to a picture. A mark belongs to one text of
one case. Until a result is saved, its marks also hold for a new run that writes the same text, as happens
when a slider moves.
"""

from contextlib import suppress
from functools import cache

from vlmcd.cases.annotate import annotate, mark
from vlmcd.cases.document import MAX_TRUTH, AnyCase
from vlmcd.cases.edits import MARKS, edits_of
from vlmcd.cases.types import AskCase, CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.examples import CAPTION_EXAMPLES
from vlmcd.render.captions import is_there, named_objects
from vlmcd.serving.recent import JobResult, picture_name
from vlmcd.text.vocabulary import Vocabulary
from vlmcd.ui.examples import example_picture
from vlmcd.ui.fields import CAPTION_PICTURE, OBJECTS, SPANS, TRUTH
from vlmcd.ui.screen import BySubject, Screen, subject

VERDICTS = {True: "yes", False: "no", None: "unjudged"}
MOST_OBJECTS = 200
LONGEST_OBJECT = 50


def text_subject(case: AnyCase, name: str) -> str:
    if case.id:
        return subject(case.id, name)
    return subject(picture_name(case.image), case.conversation, name, case.texts[name].text)


def with_spans(screen: Screen, case: AnyCase) -> AnyCase:
    spans = screen.by_subject(SPANS)
    for name in case.texts:
        if case.done and (about := text_subject(case, name)) in spans:
            case = case.with_text(name, marks=())
            for span in screen.of(SPANS, about):
                with suppress(VlmcdError, TypeError, ValueError):
                    start, end, true = span
                    case = mark(case, (start, end), true, name)
    return case


def spans_of(case: AnyCase) -> BySubject:
    """The case's own marks, for a `Reply`."""
    edits = edits_of(case)
    return {SPANS.name: {text_subject(case, name): edits[MARKS + name] for name in case.texts}}


def marked_answer(screen: Screen, result: JobResult, case: AskCase) -> AnyCase:
    truth = screen.of(TRUTH, subject(*(field.among(result.inputs) for field in TRUTH.about)))
    return with_spans(screen, annotate(case, truth=truth[:MAX_TRUTH]))


@cache
def _example_objects() -> dict[str, dict[str, str]]:
    """An example's list is complete, so every other COCO object is absent."""
    classes = Vocabulary.default().classes
    return {
        picture_name(example_picture(each.picture)): {
            name: VERDICTS[name in each.objects] for name in classes
        }
        for each in CAPTION_EXAMPLES
    }


def offered_objects(case: CaptionCase) -> dict[str, str]:
    """The verdict on each object that the captions name, that is there, or that the visitor added."""
    named = set().union(*(named_objects(caption) for caption in case.captions.values()))
    added = set(case.absent or ()) - set(Vocabulary.default().classes)
    return {name: VERDICTS[is_there(case, name)] for name in sorted(named | added | set(case.objects or ()))}


def objects_of(case: CaptionCase) -> BySubject:
    """The case's own verdicts, for a `Reply`."""
    said = dict.fromkeys(case.absent or (), "no") | offered_objects(case)
    return {
        OBJECTS.name: {subject(picture_name(case.image), name): verdict for name, verdict in said.items()}
    }


def marked_captions(screen: Screen, result: JobResult, case: CaptionCase) -> AnyCase:
    picture = CAPTION_PICTURE.among(result.inputs)
    said = dict(_example_objects().get(picture, {}))
    for about, verdict in screen.by_subject(OBJECTS).items():
        if about.startswith(subject(picture, "")) and len(said) < MOST_OBJECTS:
            said[about.removeprefix(subject(picture, ""))[:LONGEST_OBJECT]] = verdict
    there, absent = (tuple(sorted(n for n in said if said[n] == wanted)) for wanted in ("yes", "no"))
    known = {"objects": there, "absent": absent} if there or absent else {"objects": None, "absent": None}
    return with_spans(screen, case.model_copy(update=known))
