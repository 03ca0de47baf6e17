"""A caption's words, marked: those that it adds to the base caption, and the objects that it names."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby

from vlmcd.text.vocabulary import Vocabulary

WORD = re.compile(r"\w+(?:['’-]\w+)*")
VARIANT_COLOURS = {  # each reads on light and on dark
    "base": "#8d93a1",
    "blocked": "#e8833a",
    "debiased": "#6d66ee",
    "base-vscode": "#2aa493",
    "debiased-vscode": "#b86bb0",
    "detail": "#3b9bd6",
}


@dataclass(frozen=True)
class Piece:
    text: str
    added: bool  # its words are not in the base caption
    object: str | None  # the COCO class that it names
    false: bool  # that class is known not to be in the picture


def named_objects(text: str) -> set[str]:
    return {mention.object for mention in Vocabulary.default().mentions(text)}


def false_objects(text: str, true: Collection[str] | None) -> set[str]:
    return set() if true is None else named_objects(text) - set(true)


def added_words(text: str, base: str) -> list[re.Match[str]]:
    known = {word.casefold() for word in WORD.findall(base)}
    return [word for word in WORD.finditer(text) if word[0].casefold() not in known]


def pieces(text: str, base: str | None, true: Collection[str] | None) -> list[Piece]:
    """The whole text, cut wherever its marks change."""
    added, objects = [False] * len(text), list[str | None]([None] * len(text))
    end = None
    for word in added_words(text, base) if base is not None else []:
        start = end if end is not None and text[end : word.start()].isspace() else word.start()
        end = word.end()
        added[start:end] = [True] * (end - start)
    for start, end, name in Vocabulary.default().mentions(text):
        objects[start:end] = [name] * (end - start)
        added[start:end] = [any(added[start:end])] * (end - start)
    false = false_objects(text, true)
    runs = groupby(zip(text, added, objects, strict=True), key=lambda marked: marked[1:])
    return [
        Piece("".join(marked[0] for marked in run), new, name, name in false) for (new, name), run in runs
    ]
