"""Find the words of a caption that name one of COCO's 80 object classes."""

import functools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from vlmcd.errors import VlmcdError
from vlmcd.files import read_text
from vlmcd.text.lexicon import IRREGULAR_PLURALS

_WORD = re.compile(r"\w+(?:-\w+)*")  # "cat-shaped" is one word, and no cat

# CHAIR's special cases, which hold for any list of synonyms.
_ANIMALS = ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")
_QUALIFIERS = {
    "baby": (*_ANIMALS, "animal", "cub"),
    "adult": (*_ANIMALS, "animal", "cub"),
    "passenger": ("jet", "train"),
}
_NOT_OBJECTS = ("train track", "home plate")

# Our own vocabulary also marks words on the page, where these would be plainly wrong.
_MORE_NOT_OBJECTS = (
    "toilet paper", "ski slope", "ski resort", "ski lift", "ski pole", "ski jacket", "ski suit", "bus stop",
    "truck bed", "flower bed", "mouse pad", "jet ski", "at bat", "remote area", "remote location",
)  # fmt: skip
_MORE_QUALIFIERS = {
    "passenger": ("plane", "airplane", "bus"),
    "baby": ("carrot", "lamb", "calf"),
    "mother": _ANIMALS,
    "computer": ("monitor", "desk"),
}
_BEFORE_A_FRUIT = re.compile(r"\b(an|one|the|single|sliced|peeled|ripe|fresh|whole)\s+$", re.IGNORECASE)
_AFTER_A_FRUIT = re.compile(
    r"\s*($|[^\w\s])|\s+(is|sits|sitting|placed|on|in|at|with|next|near|beside|that|and\s+(an?|some))\b",
    re.IGNORECASE,
)


class Mention(NamedTuple):
    """`text[start:end]` names the class `object`."""

    start: int
    end: int
    object: str


class Vocabulary:
    """Object classes and the words for them. The longest phrase wins, so a hot dog is no dog."""

    def __init__(self, synonyms: Mapping[str, Iterable[str]], *, careful: bool = False) -> None:
        """If `careful`, false matches that standard CHAIR counts are skipped, such as the colour orange."""
        self.classes = tuple(synonyms)
        self._careful = careful
        names: dict[str, str | None] = {
            _key(word): name for name, words in synonyms.items() for word in (name, *words)
        }
        names |= dict.fromkeys(_NOT_OBJECTS + (_MORE_NOT_OBJECTS if careful else ()))
        for qualifier, nouns in [*_QUALIFIERS.items(), *(_MORE_QUALIFIERS.items() if careful else ())]:
            names |= {f"{qualifier} {noun}": names.get(noun) for noun in nouns}
        self._objects = {
            plural: name for phrase, name in names.items() for plural in _plurals(phrase)
        } | names
        self._longest_phrase = max(phrase.count(" ") + 1 for phrase in self._objects)

    @staticmethod
    @functools.cache
    def default() -> "Vocabulary":
        """Our own words for COCO's classes."""
        return Vocabulary(_read_synonyms(Path(__file__).with_name("coco_objects.txt")), careful=True)

    @staticmethod
    def from_file(path: str | os.PathLike[str]) -> "Vocabulary":
        """Read CHAIR's `synonyms.txt` format: on each line a class, then its synonyms, with commas."""
        return Vocabulary(_read_synonyms(Path(path)))

    def class_of(self, name: str) -> str | None:
        """The class that a label such as "Sofa" or "dining_table" stands for."""
        return self._objects.get(_key(name))

    def mentions(self, text: str) -> list[Mention]:
        """Every mention of an object class, in order and with repeats."""
        words = list(_WORD.finditer(text))
        found: list[Mention] = []
        taken_up_to = 0
        for index, first in enumerate(words):
            if first.start() < taken_up_to:
                continue
            for last in reversed(words[index : index + self._longest_phrase]):
                phrase = _key(text[first.start() : last.end()])
                if phrase in self._objects:
                    taken_up_to = last.end()
                    if name := self._objects[phrase]:
                        found.append(Mention(first.start(), last.end(), name))
                    break
        has_toilet = any(mention.object == "toilet" for mention in found)
        return [mention for mention in found if not self._is_false_match(text, mention, has_toilet)]

    def _is_false_match(self, text: str, mention: Mention, has_toilet: bool) -> bool:
        word = text[mention.start : mention.end].lower()
        if word in ("seat", "seats"):
            return has_toilet
        if word == "orange" and self._careful:
            before = _BEFORE_A_FRUIT.search(text, max(0, mention.start - 20), mention.start)
            return not (before and _AFTER_A_FRUIT.match(text, mention.end))
        return False


def _key(phrase: str) -> str:
    return " ".join(re.sub(r"\b-\b|_", " ", phrase.lower()).split())


def _plurals(phrase: str) -> list[str]:
    if phrase.endswith(("s", "x", "ch", "sh")):
        regular = [phrase + "es", phrase + "ses"]  # buses and busses
    elif re.search("[^aeiou]y$", phrase):
        regular = [phrase[:-1] + "ies"]
    else:
        regular = [phrase + "s"]
    return regular + [
        phrase.removesuffix(one) + many for one, many in IRREGULAR_PLURALS.items() if phrase.endswith(one)
    ]


def _read_synonyms(path: Path) -> dict[str, list[str]]:
    synonyms: dict[str, list[str]] = {}
    for line in read_text(path).splitlines():
        if words := [_key(word) for word in line.split(",") if word.strip()]:
            synonyms.setdefault(words[0], []).extend(words[1:])
    if not synonyms:
        raise VlmcdError(f"{path.name} lists no objects: each line needs a class, then its synonyms.")
    return synonyms
