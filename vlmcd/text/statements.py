"""What a text says of the things that it names: their attributes, their number and their relations."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from vlmcd.text import stance
from vlmcd.text.phrases import NounPhrase, spelled
from vlmcd.text.rivals import COLOURS, COUNTS, MATERIALS, rivals_of, usual_word
from vlmcd.text.tagging import TaggedWord
from vlmcd.text.vocabulary import Vocabulary

StatementKind = Literal["attribute", "count", "relation"]

# Nothing that is said of these is about a thing in the picture.
_PICTURE_WORDS = (
    "image",
    "picture",
    "photo",
    "photograph",
    "scene",
    "view",
    "shot",
    "close-up",
    "side",
    "upside",
)
_LINKS = re.compile(r"that|which|who|,|can|seen|and|while|\w+ly|also")  # between a subject and its verb
_VAGUE = (
    "other",
    "various",
    "different",
    "nice",
    "beautiful",
    "main",
    "same",
    "looking",
    "colored",
    "topped",
)
_NEW_CLAUSE = ("while", "as", "where", "but", ";")
_ANIMATE = ("person", "bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")
# These verbs say nothing that a picture could show.
_EMPTY_VERBS = re.compile(
    r"be|have|do|get|make|show|feature|depict|include|contain|appear|seem|see|locate|place|position|situate"
    r"|add|create|provide|suggest|indicate|capture|try|go|take|say|put"
)


@dataclass(frozen=True)
class Statement:
    """`text[start:end]` says of `subject` that it is `word`, between the words `before` and `after`."""

    kind: StatementKind
    start: int
    end: int
    subject: str  # in the plural if the text has it so
    be: str  # "is" or "are"
    word: str
    before: str = ""
    after: str = ""

    @property
    def says(self) -> str:
        """The statement by itself, such as "the bears are white"."""
        if self.kind == "count":
            return f"there are {self.word} {self.subject}"
        return f"the {self.subject} {self.be} {self.predicate(self.word)}"

    def predicate(self, word: str) -> str:
        """What is said of the subject, with `word` in the place of the statement's own."""
        return " ".join(filter(None, (self.before, word, self.after)))


def statements(text: str) -> list[Statement]:
    found = (statement for sentence in stance.read(text) for statement in _of_sentence(sentence))
    return sorted(found, key=lambda statement: statement.start)


def _of_sentence(sentence: stance.ReadSentence) -> Iterator[Statement]:
    phrases = [
        phrase if said == "asserted" and not _is_picture(phrase) else None for phrase, said in sentence
    ]
    subject = None  # of the clause
    for number, phrase in enumerate(phrases):
        if not phrase or any(word.word in _NEW_CLAUSE for word in phrase.before):
            subject = None
        if not phrase:
            continue
        yield from _modifiers(phrase)
        if spelled(phrase.after) != "of" and (not subject or _starts_a_clause(phrase)):
            subject = phrase
        if subject:
            yield from _predicate(subject, phrase, _target(phrases[number + 1 :]))


def _is_picture(phrase: NounPhrase) -> bool:
    return phrase.nouns[-1].word in _PICTURE_WORDS


def _starts_a_clause(phrase: NounPhrase) -> bool:
    """Whether a verb after this phrase is about it, as in "with a dog sleeping", and not an earlier one."""
    is_animate = Vocabulary.default().class_of(phrase.nouns[-1].word) in _ANIMATE
    has_own_clause = spelled(phrase.after[:1]) in ("that", "which", "who")
    return is_animate or has_own_clause or spelled(phrase.before) in (",", ", and", ", with")


def _target(phrases: Sequence[NounPhrase | None]) -> str:
    """The next phrase and any "of" after it, but without attributes, which are claims of their own."""
    if not (phrases and (phrase := phrases[0])):
        return ""
    owner = _target(phrases[1:3]) if spelled(phrase.after) == "of" else ""
    return f"{'the ' * bool(phrase.lead)}{spelled(phrase.nouns)}{owner and ' of '}{owner}"


def _statement(
    kind: StatementKind, of: NounPhrase, word: TaggedWord, before: str = "", after: str = ""
) -> Statement:
    # A question about "leather chairs" must not give the answer away.
    subject = spelled([noun for noun in of.nouns[-3:] if noun != word])
    said = _participle(word) if word.part == "verb" else word.word
    return Statement(
        kind, word.start, word.end, subject, "are" if of.is_plural else "is", usual_word(said), before, after
    )


def _modifiers(phrase: NounPhrase) -> Iterator[Statement]:
    """The number and the attributes that stand before the noun."""
    for word in phrase.lead:
        if phrase.name and usual_word(word.word) in COUNTS[1:]:
            yield _statement("count", phrase, word)
    materials = [noun for noun in phrase.nouns[:-1][:1] if usual_word(noun.word) in MATERIALS + COLOURS]
    for word in (*phrase.modifiers, *materials):
        is_visible = phrase.name and word.part in ("adjective", "participle") and word.word not in _VAGUE
        if is_visible or rivals_of(word.word):
            yield _statement("attribute", phrase, word)


def _predicate(subject: NounPhrase, phrase: NounPhrase, target: str) -> Iterator[Statement]:
    """What the words after `phrase` say, as in "is red", "are sleeping" or "sits under" the `target`."""
    words = [word for word in phrase.after if word.part != "be" and not _LINKS.fullmatch(word.word)]
    has_be = any(word.part == "be" for word in phrase.after)
    if any(word.part == "not" for word in words):
        return
    while words and has_be and words[0].part == "adjective":
        yield _statement("attribute", subject, words.pop(0))
    verb = words.pop(0) if words and words[0].part in ("verb", "participle") else None
    if any(word.part != "preposition" for word in words) or spelled(phrase.after[-1:]) in (
        ",",
        "and",
        "while",
    ):
        target = ""
    action = ""
    if verb and not _EMPTY_VERBS.fullmatch(verb.lemma):
        after = f"{spelled(words)} {target}".strip() if target else ""
        found = _statement("relation" if target else "attribute", subject, verb, after=after)
        action = found.word
        yield found
    if target and words and rivals_of(words[-1].word):
        # In "riding a horse on a beach" the rider is placed, and in "a room with a vase on a shelf" the vase.
        is_subjects = any(
            word.part in ("be", "verb", "participle") for word in (*phrase.before, *phrase.after)
        )
        yield _statement("relation", subject if is_subjects else phrase, words[-1], action, target)


def _participle(verb: TaggedWord) -> str:
    """ "sits" becomes "sitting"."""
    stem = verb.lemma
    if stem.endswith("ie"):
        return stem[:-2] + "ying"
    if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", stem):
        return stem + stem[-1] + "ing"
    return re.sub(r"(?<=[^e])e$", "", stem) + "ing"
