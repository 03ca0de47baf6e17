"""Prepares answers and captions for a figure. Each gets a title, and is split into runs of marked words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from vlmcd.cases.document import AnyCase
from vlmcd.cases.types import AskCase
from vlmcd.render import captions, verdict
from vlmcd.render.pieces import Piece, pieces

SHORT_ANSWER = 24  # characters: a longer one is set as running text


@dataclass(frozen=True)
class MarkStyle:
    meaning: str = ""
    ink: str | None = None
    fill: str | None = None
    line: Literal["under", "dotted", "through"] | None = None


MARK_STYLES = {
    "": MarkStyle(),
    "forced": MarkStyle("forced opening, not the model’s words", "#1f5673", "#dcecf5", "dotted"),
    "shared": MarkStyle("shared start", "#6b6f7b"),
    "parting": MarkStyle("where they part", fill="#ffe9a8"),
    "added": MarkStyle("not in the base caption", fill="#e2e0fd"),
    "true": MarkStyle("true", "#0f5c38", "#cfeedc"),
    "false": MarkStyle("false", "#a31f18", "#fbd5d1", "under"),
    "doubtful": MarkStyle("doubted by the model (vlmcd’s own check)", "#7d4e00", "#fcf0d6", "dotted"),
    "struck": MarkStyle("struck out", "#6b6f7b", line="through"),
}


@dataclass(frozen=True)
class TextRun:
    text: str
    kind: str = ""  # one of MARK_STYLES


@dataclass(frozen=True)
class ShownText:
    title: str
    runs: Sequence[TextRun]
    remark: str = ""  # its length, or whether it is right
    right: bool | None = None
    colour: str = "#8d93a1"
    setup: str = ""  # the settings in which its case differs from the others


def is_long(cases: Iterable[AskCase]) -> bool:
    return any(len(text.text) > SHORT_ANSWER for case in cases for text in case.texts.values())


def _kind(piece: Piece, added: bool) -> str:
    """The one mark that a figure gives this piece. A person's judgement outranks the model's doubt."""
    kinds = {
        "struck": piece.struck_because is not None,
        "forced": piece.forced,
        "false": piece.false,
        "true": piece.marked,
        "doubtful": piece.doubt is not None,
        "added": piece.added and added,
        "shared": piece.shared,
        "parting": piece.parting,
    }
    return next((kind for kind, holds in kinds.items() if holds), "")


def runs(case: AnyCase, name: str, parts_at: int | None = None, added: bool = True) -> list[TextRun]:
    """The text in runs of one mark each. `pieces` explains `parts_at`."""
    found: list[TextRun] = []
    for kind, group in groupby(pieces(case, name, parts_at, struck=True), lambda piece: _kind(piece, added)):
        text = (" " if kind == "struck" else "").join(piece.text for piece in group)
        touches_struck = found and "struck" in (kind, found[-1].kind)
        if touches_struck and text[:1].isalnum() and not found[-1].text.endswith(" "):
            found.append(TextRun(" "))
        found.append(TextRun(text, kind))
    return (found or [TextRun("(nothing)")]) + [TextRun(" …")] * (not case.texts[name].ended)


def answer(case: AskCase, name: str, parts_at: int | None = None, setup: str = "") -> ShownText:
    right = verdict.is_right(case, case.texts[name])
    remark = verdict.MARKS[right] if case.truth or right is not None else ""
    plain = ShownText("Plain", runs(case, name, parts_at), remark, right, setup=setup)
    if name != case.method or case.about.is_plain:
        return plain
    return replace(plain, title=case.about.title, colour="#4b43d1")


def caption(case: AnyCase, name: str, added: bool, setup: str = "") -> ShownText:
    """`added` says whether to mark the words that the base caption lacks."""
    written = case.captions[name]
    marked = runs(case, name, added=added)
    told = f"Told “{written.prompt}”" if written.prompt != case.prompt else ""
    setup = " · ".join(filter(None, (setup, told)))
    return ShownText(
        written.variant.title, marked, written.length, None, captions.colour_of(case, name), setup
    )


def key(passages: Iterable[ShownText]) -> list[TextRun]:
    """The figure's key: the meaning of each mark that is used, written in that mark's style."""
    used = {run.kind for passage in passages for run in passage.runs}
    return [TextRun(look.meaning, kind) for kind, look in MARK_STYLES.items() if kind and kind in used]
