"""Prepares answers and captions for a figure. Each gets a title, and is split into runs of marked words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from vlmcd.cases.types import AskCase, CaptionCase, Text
from vlmcd.render import captions, verdict

SHORT_ANSWER = 24  # characters: a longer one is set as running text


@dataclass(frozen=True)
class MarkStyle:
    meaning: str = ""
    ink: str | None = None
    fill: str | None = None
    line: Literal["under", "dotted", "through"] | None = None


MARK_STYLES = {
    "": MarkStyle(),
    "shared": MarkStyle("shared opening", "#6b6f7b"),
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


def parting_step(case: AskCase) -> int | None:
    """The first step, from 0, at which the answers differ."""
    place = verdict.parting(case)
    return place and place - 1


def offset(text: Text, step: int) -> int:
    """Where this step begins in `text.text`."""
    return min(len("".join(each.text for each in text.steps[:step]).lstrip()), len(text.text))


def _kind(piece: captions.Piece) -> str:
    """The one mark that a figure gives this piece. A person's judgement outranks the model's doubt."""
    kinds = {
        "false": piece.false,
        "true": piece.marked,
        "doubtful": piece.doubt is not None,
        "added": piece.added,
    }
    return next((kind for kind, holds in kinds.items() if holds), "")


def runs(case: AskCase | CaptionCase, name: str, parts_at: int | None = None) -> list[TextRun]:
    """With `parts_at`, the opening before that step and the word there are marked too."""
    text = case.texts[name]
    kinds = [_kind(piece) for piece in captions.pieces(case, name) for _ in piece.text]
    if parts_at is not None:
        start = offset(text, parts_at)
        word = next((w for w in captions.WORD.finditer(text.text) if w.end() > start), None)
        first, last = (start, len(text.text)) if word is None else (min(start, word.start()), word.end())
        first += text.text[first : first + 1].isspace()
        kinds[:last] = [kind or ("shared" if n < first else "parting") for n, kind in enumerate(kinds[:last])]
    letters = list(zip(text.text, kinds, strict=True))
    for revision in sorted(text.revisions, key=lambda revision: revision.at)[::-1]:
        place, struck = offset(text, revision.at), revision.struck.strip()
        place += text.text[place : place + 1].isspace()
        after = [(" ", "")] * (place < len(letters) and letters[place][0].isalnum())
        gap = [(" ", "")] * (0 < place == len(text.text))
        letters[place:place] = [*gap, *((letter, "struck") for letter in struck), *after]
    found = [
        TextRun("".join(letter for letter, _ in run), kind) for kind, run in groupby(letters, lambda x: x[1])
    ]
    return (found or [TextRun("(nothing)")]) + [TextRun(" …")] * (not text.ended)


def answer(case: AskCase, name: str, parts_at: int | None = None, setup: str = "") -> ShownText:
    right = verdict.is_right(case, case.texts[name])
    remark = verdict.MARKS[right] if case.truth or right is not None else ""
    plain = ShownText("Plain decoding", runs(case, name, parts_at), remark, right, setup=setup)
    if name != case.method or case.about.is_plain:
        return plain
    return replace(plain, title=case.about.title, colour="#4b43d1")


def caption(case: CaptionCase, name: str, added: bool, setup: str = "") -> ShownText:
    """`added` says whether to mark the words that the base caption lacks."""
    written = case.captions[name]
    length = f"{written.words} word{'s' * (written.words != 1)}{'' if written.ended else ', cut off'}"
    marked = [run if added or run.kind != "added" else TextRun(run.text) for run in runs(case, name)]
    told = f"Told “{written.prompt}”" if written.prompt != case.prompt else ""
    setup = " · ".join(filter(None, (setup, told)))
    return ShownText(written.variant.title, marked, length, None, captions.colour_of(case, name), setup)


def key(passages: Iterable[ShownText]) -> list[TextRun]:
    """The figure's key: the meaning of each mark that is used, written in that mark's style."""
    used = {run.kind for passage in passages for run in passage.runs}
    return [TextRun(look.meaning, kind) for kind, look in MARK_STYLES.items() if kind and kind in used]
