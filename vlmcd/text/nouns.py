"""The things that an English text names: any concrete noun, and not only COCO's classes."""

from typing import NamedTuple

from vlmcd.text import stance
from vlmcd.text.lexicon import plural
from vlmcd.text.phrases import NounPhrase

__all__ = [
    "Noun",
    "assumed_nouns",
    "claimed_nouns",
    "is_there",
    "named_nouns",
    "noun_of",
    "plural",
    "with_article",
]


class Noun(NamedTuple):
    """`text[start:end]` names a thing. `name` is those words in the singular."""

    start: int
    end: int
    name: str


def noun_of(phrase: NounPhrase) -> Noun | None:
    name = phrase.name
    return Noun(phrase.nouns[0].start, phrase.nouns[-1].end, name) if name else None


def named_nouns(text: str) -> list[Noun]:
    """Every thing that the text names, whether it claims it, denies it or asks about it."""
    return list(filter(None, (noun_of(phrase) for sentence in stance.read(text) for phrase, _ in sentence)))


def claimed_nouns(text: str) -> list[Noun]:
    """The things that the text says are there, in order and with repeats."""
    asserted = (phrase for sentence in stance.read(text) for phrase, said in sentence if said == "asserted")
    return list(filter(None, map(noun_of, asserted)))


def assumed_nouns(question: str) -> list[Noun]:
    """The things that a question takes for granted: the sofa and not the cat in "Is a cat on the sofa?"."""
    assumed = (
        phrase
        for sentence in stance.read(question)
        for phrase, said in sentence
        if said == "asserted" and phrase.is_definite
    )
    return list(filter(None, map(noun_of, assumed)))


def with_article(name: str) -> str:
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def is_there(name: str) -> str:
    return f"Is there {with_article(name)} in the image?"
