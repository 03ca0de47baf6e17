"""Cuts an answer or a caption into pieces that each carry one set of marks. All displays draw these."""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from vlmcd.cases.document import AnyCase
from vlmcd.cases.explanations import Claim
from vlmcd.cases.types import CaptionCase, Text
from vlmcd.render.captions import WORD, added_words, claims, is_there
from vlmcd.text.vocabulary import Mention

ARTICLE = re.compile(r"\W*((a|an|the)\s+)?", re.IGNORECASE)

_Layer = tuple[int, int, dict[str, Any]]  # a start, an end, and the fields of the pieces between them


@dataclass(frozen=True)
class Piece:
    text: str
    start: int  # in the whole text
    forced: bool = False  # it is the user's opening, and not the model's words
    added: bool = False  # its words are not in the base caption
    object: str | None = None  # the object that it claims is there
    absent: bool = False  # that object is known not to be in the picture
    marked: bool | None = None  # whether a person marked these words true or false
    doubt: Claim | None = None  # the claim that it makes, if the model's own check doubts it
    shared: bool = False  # both answers begin with it
    parting: bool = False  # it is the word at which the answers part
    struck_because: str | None = None  # for words that a method struck out, which are not in the text

    @property
    def false(self) -> bool:
        return self.absent if self.marked is None else not self.marked


def pieces(case: AnyCase, name: str, parts_at: int | None = None, struck: bool = False) -> list[Piece]:
    """The whole of `case.texts[name]`, cut wherever its marks change.

    `parts_at` is the step at which it differs from another answer. `struck` adds the struck-out words.
    """
    text = case.texts[name]
    layers = [*_common_layers(text), *(_parting(text, parts_at) if parts_at is not None else ())]
    if isinstance(case, CaptionCase):
        layers += _caption_layers(case, name)
    revisions = [
        Piece(each.struck.strip(), text.offset(each.at), struck_because=each.note)
        for each in (text.revisions if struck else ())
    ]
    whole = text.text
    cuts = {0, len(whole), *(each.start for each in revisions)}
    cuts.update(min(place, len(whole)) for start, end, _ in layers for place in (start, end))
    found = []
    for start, end in pairwise(sorted(cuts)):
        covering = ChainMap(*(fields for first, last, fields in layers if first <= start and end <= last))
        found.append(Piece(whole[start:end], start, **covering))
    return sorted(revisions + found, key=lambda piece: piece.start)


def _common_layers(text: Text) -> Iterator[_Layer]:
    yield 0, len(text.opening), {"forced": True}
    yield from ((mark.start, mark.end, {"marked": mark.true}) for mark in text.marks)
    yield from ((c.start, c.end, {"doubt": c}) for c in text.claims or () if c.doubtful)


def _parting(text: Text, step: int) -> Iterator[_Layer]:
    start = text.offset(step)
    word = next((word for word in WORD.finditer(text.text) if word.end() > start), None)
    first, last = (min(start, word.start()), word.end()) if word else (start, len(text.text))
    first += text.text[first : first + 1].isspace()
    yield 0, first, {"shared": True}
    yield first, last, {"parting": True}


def _caption_layers(case: CaptionCase, name: str) -> Iterator[_Layer]:
    text = case.captions[name]
    added: list[tuple[int, int]] = []
    for word in added_words(text.text, case.captions["base"].text) if "base" in case.captions else ():
        is_joined = added and text.text[added[-1][1] : word.start()].isspace()
        added.append((added.pop()[0] if is_joined else word.start(), word.end()))
    named = claims(text, (*(case.objects or ()), *(case.absent or ())))
    for start, end in added:
        names = [claim for claim in named if start < claim.end and claim.start < end]  # each is added whole
        yield min([start, *(c.start for c in names)]), max([end, *(c.end for c in names)]), {"added": True}
    for claim in named:
        is_absent = is_there(case, claim.object) is False or _is_marked_absent(text, claim)
        yield claim.start, claim.end, {"object": claim.object, "absent": is_absent}


def _is_marked_absent(text: Text, claim: Mention) -> bool:
    """A false mark on "a cup" says that there is none. One on "two blue cups" may be about the colour."""
    return any(
        ARTICLE.fullmatch(text.text[mark.start : claim.start])
        and not WORD.search(text.text[claim.end : mark.end])
        for mark in text.marks
        if not mark.true and mark.start <= claim.start and claim.end <= mark.end
    )


def false_objects(case: AnyCase, name: str) -> set[str]:
    """The objects that this caption names and that are not in the picture."""
    return {piece.object for piece in pieces(case, name) if piece.object and piece.absent and piece.false}
