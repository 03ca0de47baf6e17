"""What a person types about a case, and how two edits of one case are joined."""

from collections.abc import Mapping

from vlmcd.cases.annotate import SomeCase, annotate
from vlmcd.cases.document import AnyCase

Typed = Mapping[str, str]  # some of `TYPED`, as they stand in a form
TYPED = ("title", "tags", "notes", "truth")
SEPARATORS = {"tags": ", ", "notes": "\n\n"}  # of those that can hold both of two edits


def typed(case: AnyCase) -> dict[str, str]:
    values = case.title, ", ".join(case.tags), case.notes, getattr(case, "truth", "")
    return dict(zip(TYPED, values, strict=True))


def retyped(case: SomeCase, values: Typed) -> SomeCase:
    return annotate(case, values.get("title"), values.get("notes"), values.get("tags"), values.get("truth"))


def joined(mine: SomeCase, theirs: AnyCase, start: Typed) -> SomeCase:
    """My case, which I began to edit from `start`, with what somebody has saved in it since."""
    values = typed(mine)
    for name, saved in typed(theirs).items():
        edited, before = values[name], start.get(name, "")
        if edited == before:
            values[name] = saved
        elif saved != before and saved not in edited and name in SEPARATORS:
            added = edited.removeprefix(before).strip() if saved.startswith(before) else edited
            values[name] = saved if edited in saved else saved + SEPARATORS[name] + added
    return retyped(mine, values)
