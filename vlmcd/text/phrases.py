"""Groups a tagged sentence into noun phrases, such as "two brown teddy bears", and the words between them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from vlmcd.text.lexicon import ALWAYS_PLURAL, singular
from vlmcd.text.rivals import COLOURS
from vlmcd.text.tagging import TaggedWord
from vlmcd.text.vocabulary import Vocabulary

# A phrase is matched in a string that has one letter for each word's part of speech.
_LETTERS = {
    "determiner": "D", "number": "C", "adjective": "A", "noun": "N", "participle": "P", "adverb": "R",
}  # fmt: skip
_PHRASE = re.compile(r"(?P<lead>D*C?)(?P<modifiers>(?:(?<=[DC])R?P|R?A(?:,?&?(?=A)|P(?=N))?)*)(?P<nouns>N+)")
_ARTICLES = ("a", "an", "the", "his", "its", "their")
_DEFINITE = ("the", "this", "these", "those", "his", "her", "its", "their", "my", "your", "both")
_SINGULAR = ("a", "an", "one", "another", "each", "image", "scene", "man", "woman", "person")
_PEOPLE = ("people", "men", "women", "children")
_MANY = ("few", "couple", "dozen")


@dataclass(frozen=True)
class NounPhrase:
    before: Sequence[TaggedWord]  # the words since the last phrase of the sentence
    lead: Sequence[TaggedWord]  # determiners and a number
    modifiers: Sequence[TaggedWord]
    nouns: Sequence[TaggedWord]
    after: Sequence[TaggedWord]  # the words up to the next phrase, or to the end of the sentence

    @property
    def start(self) -> int:
        return (self.lead or self.modifiers or self.nouns)[0].start

    @property
    def name(self) -> str | None:
        """The nouns in the singular, or None if they name nothing that can be seen."""
        *first, last = (noun.word for noun in self.nouns[-3:])
        pair = spelled(self.nouns[-2:])
        if first and (name := singular(pair)):
            return " ".join([*first[:-1], name])
        name = singular(last) or (last if Vocabulary.default().class_of(pair) else None)
        return name and " ".join([*first, name])

    @property
    def is_plural(self) -> bool:
        return _is_plural(self.nouns[-1]) or self.nouns[-1].word in ALWAYS_PLURAL

    @property
    def is_definite(self) -> bool:
        """Whether the phrase takes its thing for granted, as "the dog" and "Ann's dog" do."""
        is_owned = any(word.part == "possessive" for word in self.before[-1:])
        return is_owned or any(word.word in _DEFINITE for word in self.lead)


def spelled(words: Sequence[TaggedWord]) -> str:
    return " ".join(word.word for word in words)


def noun_phrases(sentence: Sequence[TaggedWord]) -> list[NounPhrase]:
    words = _corrected(sentence)
    letters = "".join({",": ",", "and": "&"}.get(word.word) or _LETTERS.get(word.part, "-") for word in words)
    matches = list(_PHRASE.finditer(letters))
    ends = [0, *(match.end() for match in matches)]
    starts = [*(match.start() for match in matches), len(words)]
    return [
        NounPhrase(
            words[ends[number] : match.start()],
            words[slice(*match.span("lead"))],
            words[slice(*match.span("modifiers"))],
            words[slice(*match.span("nouns"))],
            words[match.end() : starts[number + 1]],
        )
        for number, match in enumerate(matches)
    ]


def _corrected(sentence: Sequence[TaggedWord]) -> list[TaggedWord]:
    """The tagger learnt from books and news. This corrects the mistakes that it often makes on captions."""
    words = list(sentence)
    only_one = False  # whether the phrase so far has a singular subject, as after "a" or "image"
    for at, word in enumerate(words[1:], 1):
        last = words[at - 1]
        if last.word in _SINGULAR or last.word in _MANY or last.part not in ("adjective", "noun"):
            only_one = last.word in _SINGULAR
        pair = f"{last.word} {word.word}"
        if (Vocabulary.default().class_of(pair) or singular(pair)) and not (only_one and _is_plural(word)):
            words[at - 1 : at + 1] = last._replace(part="noun"), word._replace(part="noun")  # "hot dog"
        elif last.part == word.part == "noun":
            words[at] = _after_a_noun(last, word, only_one)
        elif word.part in ("verb", "adjective") and last.word in _ARTICLES and singular(word.word):
            ends_phrase = not any(later.part in ("noun", "adjective") for later in words[at + 1 : at + 2])
            words[at] = word._replace(part="noun") if ends_phrase else word  # "a remote"
    return words


def _after_a_noun(last: TaggedWord, word: TaggedWord, only_one: bool) -> TaggedWord:
    """A second noun in a row may really be a verb or an adjective."""
    if only_one and _is_plural(word):  # "a man skis"
        return word._replace(part="verb", lemma=singular(word.word) or word.word[:-1])
    if word.word in COLOURS:  # "is the dog brown?"
        return word._replace(part="adjective")
    if word.word.endswith("ing") and singular(last.word) and not singular(word.word):  # "a woman cooking"
        return word._replace(part="participle")
    return word._replace(part="verb") if last.word in _PEOPLE else word  # "four men ski"


def _is_plural(noun: TaggedWord) -> bool:
    name = singular(noun.word)
    return name != noun.word if name else bool(re.search("[^sui]s$", noun.word))
