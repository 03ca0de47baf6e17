"""A caption's words, marked: those that it adds to the base caption, and the objects that it names."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby

from vlmcd.cases.types import AskCase, CaptionCase
from vlmcd.text.stance import is_asserted
from vlmcd.text.vocabulary import Mention, Vocabulary

WORD = re.compile(r"\w+(?:['’-]\w+)*")
VARIANT_COLOURS = {  # each reads on light and on dark
    "base": "#8d93a1",
    "blocked": "#e8833a",
    "debiased": "#6d66ee",
    "checked": "#3f9b57",
    "base-vscode": "#2aa493",
    "debiased-vscode": "#b86bb0",
    "detail": "#3b9bd6",
}
OTHER_COLOURS = ("#d9659a", "#b59a2b", "#5aa544", "#c96a4a", "#4aa3b8", "#9a7bd1")


def colour_of(case: CaptionCase, name: str) -> str:
    others = [each for each in case.captions if each not in VARIANT_COLOURS]
    return VARIANT_COLOURS.get(name) or OTHER_COLOURS[others.index(name) % len(OTHER_COLOURS)]


@dataclass(frozen=True)
class Piece:
    text: str
    start: int  # in the whole text
    added: bool  # its words are not in the base caption
    object: str | None  # the object that it claims is there
    marked: bool | None  # whether a person marked these very words true or false
    false: bool  # by that mark, or else because its object is known not to be in the picture
    doubt: float | None = None  # its support, if the model's own check doubts it


def claims(text: str, more: Collection[str] = ()) -> list[Mention]:
    """Where the text names a COCO object, or one of `more`, without denying it."""
    coco = Vocabulary.default()
    others = {name: () for name in more if name not in coco.classes}
    mentions = coco.mentions(text) + (Vocabulary(others).mentions(text) if others else [])
    return [mention for mention in mentions if is_asserted(text, mention.start, mention.end)]


def named_objects(text: str) -> set[str]:
    return {claim.object for claim in claims(text)}


def is_there(case: CaptionCase, name: str) -> bool | None:
    """None while nobody has said."""
    if name in (case.objects or ()):
        return True
    known_absent = case.objects is not None if case.absent is None else name in case.absent
    return False if known_absent else None


def added_words(text: str, base: str) -> list[re.Match[str]]:
    known = {word.casefold() for word in WORD.findall(base)}
    return [word for word in WORD.finditer(text) if word[0].casefold() not in known]


def pieces(case: AskCase | CaptionCase, name: str) -> list[Piece]:
    """The whole of `case.texts[name]`, cut wherever its marks change. An answer has only a person's marks."""
    text = case.texts[name].text
    added, absent = [False] * len(text), set[str]()
    objects, marked = list[str | None]([None] * len(text)), list[bool | None]([None] * len(text))
    if isinstance(case, CaptionCase):
        end = None
        for word in added_words(text, case.captions["base"].text) if "base" in case.captions else []:
            start = end if end is not None and text[end : word.start()].isspace() else word.start()
            end = word.end()
            added[start:end] = [True] * (end - start)
        for start, end, claimed in claims(text, (*(case.objects or ()), *(case.absent or ()))):
            objects[start:end] = [claimed] * (end - start)
            added[start:end] = [any(added[start:end])] * (end - start)
            if is_there(case, claimed) is False:
                absent.add(claimed)
    for mark in case.texts[name].marks:
        marked[mark.start : mark.end] = [mark.true] * len(text[mark.start : mark.end])
    doubts = list[float | None]([None] * len(text))
    for claim in case.texts[name].claims or ():
        if claim.doubtful:
            doubts[claim.start : claim.end] = [claim.support] * len(text[claim.start : claim.end])
    found, start = [], 0
    for (new, named, true, doubt), run in groupby(zip(added, objects, marked, doubts, strict=True)):
        end = start + len(list(run))
        false = named in absent if true is None else not true
        found.append(Piece(text[start:end], start, new, named, true, false, doubt))
        start = end
    return found


def false_objects(case: CaptionCase, name: str) -> set[str]:
    return {piece.object for piece in pieces(case, name) if piece.object and piece.false}
