"""A caption's colour, the objects that it names, and the words that it adds to the base caption."""

import re
from collections.abc import Collection

from vlmcd.cases.document import AnyCase
from vlmcd.cases.types import CaptionCase, Text
from vlmcd.text.stance import is_asserted
from vlmcd.text.vocabulary import Mention, Vocabulary

WORD = re.compile(r"\w+(?:['’-]\w+)*")
VARIANT_COLOURS = {  # legible in light and dark mode
    "base": "#8d93a1",
    "blocked": "#e8833a",
    "debiased": "#6d66ee",
    "checked": "#3f9b57",
    "base-vscode": "#2aa493",
    "debiased-vscode": "#b86bb0",
    "detail": "#3b9bd6",
}
OTHER_COLOURS = ("#d9659a", "#b59a2b", "#5aa544", "#c96a4a", "#4aa3b8", "#9a7bd1")


def colour_of(case: AnyCase, name: str) -> str:
    others = [each for each in case.captions if each not in VARIANT_COLOURS]
    return VARIANT_COLOURS.get(name) or OTHER_COLOURS[others.index(name) % len(OTHER_COLOURS)]


def claims(text: Text, more: Collection[str] = ()) -> list[Mention]:
    """Where the model asserts a COCO object, or one of `more`. A forced opening does not count."""
    coco = Vocabulary.default()
    others = {name: () for name in more if name not in coco.classes}
    mentions = coco.mentions(text.text) + (Vocabulary(others).mentions(text.text) if others else [])
    return [m for m in mentions if m.start >= len(text.opening) and is_asserted(text.text, m.start, m.end)]


def named_objects(text: Text) -> set[str]:
    return {claim.object for claim in claims(text)}


def is_there(case: CaptionCase, name: str) -> bool | None:
    """Whether the object is in the picture, or None if nobody has said."""
    if name in (case.objects or ()):
        return True
    known_absent = case.objects is not None if case.absent is None else name in case.absent
    return False if known_absent else None


def added_words(text: str, base: str) -> list[re.Match[str]]:
    known = {word.casefold() for word in WORD.findall(base)}
    return [word for word in WORD.finditer(text) if word[0].casefold() not in known]
