"""What a person adds to a case, and what it is called."""

import re
from collections.abc import Iterable

from vlmcd.cases.document import AnyCase, check_annotations
from vlmcd.cases.types import AskCase


def annotate(
    case: AnyCase, title: str = "", notes: str = "", tags: str | Iterable[str] = (), truth: str | None = None
) -> AnyCase:
    """A copy with these annotations. Tags may be one string with commas; no truth keeps the case's own."""
    words = tags.split(",") if isinstance(tags, str) else tags
    fields: dict[str, object] = {
        "title": _one_line(title),
        "notes": _whole(notes).strip(),
        "tags": tuple(dict.fromkeys(filter(None, map(_one_line, words)))),
    }
    if truth is not None and isinstance(case, AskCase):
        fields["truth"] = _one_line(truth)
    annotated = case.model_copy(update=fields)
    check_annotations(annotated)
    return annotated


def heading(case: AnyCase) -> str:
    if case.title:
        return case.title
    return (
        case.question if isinstance(case, AskCase) else next(iter(case.captions.values())).text or "Captions"
    )


def file_stem(case: AnyCase) -> str:
    """Letters and digits from the heading, which every file system takes as a plain name."""
    words = "-".join(re.findall(r"[^\W_]+", heading(case).lower()))
    return f"case-{words[:48]}".rstrip("-")


def _whole(text: str) -> str:
    return text.encode(errors="replace").decode()  # a browser can send half an emoji


def _one_line(text: str) -> str:
    return " ".join(_whole(text).split())
