"""Finds the things that an English text says are there: any concrete noun, and not only COCO's classes.

A word list and a little grammar do this, so nothing is downloaded and no tagger is loaded.
"""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from vlmcd.text.denials import is_denied
from vlmcd.text.vocabulary import Vocabulary

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_PLURAL_ENDINGS = (("ies$", "y"), ("s$", ""), ("(?<=[sxzho])es$", ""), ("men$", "man"))
# A word that may be a verb is a noun if one of these leads to it: "a red slide", but "children slide".
_LEADS_TO_A_NOUN = re.compile(
    r"\b(an?|the|his|her|its|their|some|several|many|two|three|four|five|of|with|on|in|\w+['’]s)\s+"
    r"((?!(is|are|was|were|to|and|or|that|which|who|can|will|may|other|left|right)\b)[\w-]+,?\s+){0,2}$",
    re.IGNORECASE,
)
_ONLY_ONE = re.compile(r"\b(an?|one)\s+((?!(of|and|with|few|dozen|couple)\b)[\w-]+\s+){0,2}$", re.IGNORECASE)
_REACH = 60  # characters in which those two look


class Noun(NamedTuple):
    """`text[start:end]` names a thing. `name` is those words in the singular."""

    start: int
    end: int
    name: str


class _Lexicon:
    def __init__(self) -> None:
        lines = Path(__file__).with_name("nouns.txt").read_text().splitlines()
        self.irregular = dict(line.split("=") for line in lines if "=" in line and line[0] != "#")
        self.maybe_verb = {line.rstrip("?"): line.endswith("?") for line in lines if line[0] != "#"}

    def singular(self, phrase: str) -> str | None:
        """None if it is no concrete noun."""
        regular = [re.sub(many, one, phrase) for many, one in _PLURAL_ENDINGS if re.search(many, phrase)]
        forms = [phrase] if phrase.endswith("ss") else [self.irregular.get(phrase), *regular, phrase]
        if phrase in ("glasses", "shorts", "pants", "scissors", "fries", "sunglasses", "jeans"):
            return phrase
        return next((form for form in forms if form in self.maybe_verb), None)


_lexicon = functools.cache(_Lexicon)


def _single_nouns(text: str) -> list[Noun]:
    """Words and listed two-word names, before those that stand side by side are joined."""
    lexicon, words = _lexicon(), list(_WORD.finditer(text))
    coco = {mention.start: mention.end for mention in Vocabulary.default().mentions(text)}
    found: list[Noun] = []
    for word, following in zip(words, [*words[1:], *words[-1:]], strict=True):
        start = word.start()
        if found and start < found[-1].end:
            continue
        for end in (following.end(), coco.get(start, word.end())):
            phrase = text[start:end].lower()
            name = lexicon.singular(phrase)
            if coco.get(start) == end:
                first, space, last = phrase.rpartition(" ")
                name = first + space + (lexicon.singular(last) or last)
            elif name == "orange":  # the vocabulary would have found the fruit
                name = None
            elif name and lexicon.maybe_verb.get(name):
                lead = _LEADS_TO_A_NOUN.search(text, max(0, start - _REACH), start)
                follows_a_noun = found and text[found[-1].end : start].isspace()
                name = name if lead and not follows_a_noun else None
            if name:
                found.append(Noun(start, end, name))
                break
    return found


def claimed_nouns(text: str) -> list[Noun]:
    """In order, repeats included, denials left out. "kitchen counters" is one thing, a "kitchen counter"."""
    found: list[Noun] = []
    for noun in _single_nouns(text):
        last = found[-1] if found else None
        if not last or text[last.end : noun.start] != " " or text[last.start : last.end].lower() != last.name:
            found.append(noun)
            continue
        is_plural = text[noun.start : noun.end].lower() != noun.name
        if not (
            is_plural and _ONLY_ONE.search(text, max(0, last.start - _REACH), last.start)
        ):  # "a man skis"
            found[-1] = Noun(last.start, noun.end, f"{last.name} {noun.name}")
    return [noun for noun in found if not is_denied(text, noun.start, noun.end)]


def with_article(name: str) -> str:
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def is_there(name: str) -> str:
    return f"Is there {with_article(name)} in the image?"
