"""What a person can edit in a saved case, and a three-way merge for edits that two browser tabs make."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from vlmcd.cases.annotate import annotate, mark
from vlmcd.cases.document import AnyCase
from vlmcd.cases.types import SomeCase
from vlmcd.errors import VlmcdError

Edits = Mapping[str, Any]  # as `edits_of` gives them; they may have been through a browser
TYPED = ("title", "author", "tags", "notes", "truth")
SEPARATORS = {"tags": ", ", "notes": "\n\n"}  # these fields can keep both sides of a conflict
MARKS = "marks in "  # followed by a text's name
OBJECT_FIELDS = ("objects", "absent")


def typed(case: AnyCase) -> dict[str, str]:
    """The `TYPED` fields, as a form shows them."""
    return {name: getattr(case, name) for name in TYPED} | {"tags": ", ".join(case.tags)}


def retyped(case: SomeCase, values: Edits) -> SomeCase:
    """A copy with those of the `TYPED` fields that `values` has."""
    return annotate(case, **{name: values[name] for name in TYPED if name in values})


def edits_of(case: AnyCase) -> dict[str, Any]:
    """Everything editable, as JSON values: the typed fields, a caption's objects, marks and maps."""
    edits = typed(case) | case.model_dump(mode="json", include=set(OBJECT_FIELDS))
    for name, text in case.texts.items():
        edits[MARKS + name] = [[each.start, each.end, each.true] for each in text.marks]
        edits[f"maps of {name}"] = [[each.start, bool(each.hidden)] for each in text.maps]
    return edits


def joined(mine: SomeCase, saved: AnyCase, start: Edits) -> SomeCase:
    """My case, which I began to edit from `start`, merged with what has been saved in it since."""
    own, other = edits_of(mine), edits_of(saved)
    texts = {name: _joined_text(name, own[name], other[name], str(start.get(name, ""))) for name in TYPED}
    case: Any = retyped(mine, texts).with_maps_of(saved).with_maps_of(mine)
    if all(own.get(name) == start.get(name) for name in OBJECT_FIELDS):
        objects = {name: value for name, value in saved if name in OBJECT_FIELDS}
        case = case.model_copy(update=objects)
    for name, text in saved.texts.items():
        key = MARKS + name
        case = _with_changed_marks(case.with_text(name, marks=text.marks), name, start.get(key, []), own[key])
    return case


def _joined_text(name: str, edited: str, saved: str, before: str) -> str:
    if edited == before:
        return saved
    if saved == before or saved in edited or name not in SEPARATORS:
        return edited
    added = edited.removeprefix(before).strip() if saved.startswith(before) else edited
    return saved if edited in saved else saved + SEPARATORS[name] + added


def _with_changed_marks(case: SomeCase, name: str, before: Any, after: list[Any]) -> SomeCase:
    """Repeats on one text of the case the changes that turned the marks `before` into those `after`."""
    with suppress(VlmcdError, TypeError, ValueError):  # `before` comes from a browser
        for start, end, _ in (each for each in before if each not in after):
            case = mark(case, (start, end), None, name)
        for start, end, true in (each for each in after if each not in before):
            case = mark(case, (start, end), true, name)
    return case
