"""The things that an English text names: any concrete noun, and not only COCO's classes."""

import re
from typing import NamedTuple

from vlmcd.text import stance
from vlmcd.text.lexicon import plural as plural
from vlmcd.text.phrases import NounPhrase, spelled

_OTHERS = {"other", "more", "additional", "further"}  # "no other people" does not deny people
_OWNS = re.compile(r"\b(?:without|with|ha[sv]e?|wear\w*|hold\w*|carr\w+|lack\w*)$")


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


def denied_nouns(text: str) -> list[Noun]:
    """The things that the text says are not there. A name holds all that limits the denial."""
    found = []
    for sentence in stance.read(text):
        owner = None
        for number, (phrase, said) in enumerate(sentence):
            if said != "denied":
                owner = phrase.name
            elif phrase.name and not _OTHERS.intersection(
                word.word for word in (*phrase.lead, *phrase.modifiers)
            ):
                if spelled(phrase.before) not in ("or", ",", ", or") and not _OWNS.search(
                    spelled(phrase.before)
                ):
                    owner = None
                name = f"{spelled(phrase.modifiers)} {phrase.name}".strip()
                name = f"{owner} with {with_article(name)}" if owner else name + _limit(sentence[number:])
                found.append(Noun(phrase.nouns[0].start, phrase.nouns[-1].end, name))
    return found


def _limit(sentence: stance.ReadSentence) -> str:
    """What follows a denied phrase and narrows it: "no dog on the sofa" allows a dog elsewhere."""
    phrase, *rest = (phrase for phrase, _ in sentence[:2])
    words = [word for word in phrase.after if word.part != "be"]
    if not words or any(word.part not in ("preposition", "participle") for word in words):
        return ""
    if rest and rest[0].name:
        return f" {spelled(words)} the {spelled(rest[0].nouns)}"
    return f" {words[0].word}" if words[0].word.endswith("ing") else ""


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
