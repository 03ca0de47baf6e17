"""Whether a text asserts each of its noun phrases, denies it, or leaves it open."""

import functools
import re
from collections.abc import Sequence
from typing import Literal

from vlmcd.text.markdown import Paragraph, paragraphs
from vlmcd.text.phrases import NounPhrase, noun_phrases, spelled
from vlmcd.text.tagging import TaggedWord, is_english, sentences

# "open" covers hedges ("possibly a dog") and other negations ("does not like dogs"), which claim nothing.
Stance = Literal["asserted", "denied", "open"]
ReadSentence = list[tuple[NounPhrase, Stance]]

_NOT = r"\b(?:not|n't|never)(?! only| just| far)"
_SHOWING = r"(?:be|ha[vs]|see|find|show|contain|includ|depict|featur|wear|hold|carry|detect|appear)\w*"
_DENIES_NEXT = re.compile(
    rf"(?:{_NOT}(?: \w+ly| (?:seem|appear) to)?(?: {_SHOWING})?"
    r"|\b(?:without|neither|nor|(?<!\ba )no|lack\w*|missing|(?:devoid|free|instead) of|rather than))"
    r"(?: :)?$"
)
_DENIES_LAST = re.compile(
    rf"(?:(?:[-–—:(]|is|are|was|were|can|ca) )+(?:absent|nowhere|none|no$|missing\b(?!$)|{_NOT}(?: be)? "
    r"(?:visible|present|shown|seen|there|found|pictured|depicted))"
)
_ABSENT = re.compile(rf"\b(?:absent|missing|{_NOT} (?:visible|present|shown|seen|found|in|{_SHOWING}))")
_TRACES = re.compile(r"signs?|traces?|evidence|indications?|presence|kinds?|types?")
_HEDGE = re.compile(
    r"\b(?:maybe|perhaps|possibl[ye]|probably|likely|presumably|might|may|could|if|whether|unclear"
    r"|(?:seem|appear)\w* to be|(?:look|seem)\w* like|resembl\w+|suggest\w*)\b"
)
_CLAUSE_BREAK = re.compile(r"[;:)]|, (?!or\b)|,$|\b(?:but|while|although|though)\b")


@functools.lru_cache(maxsize=256)
def read(text: str) -> list[ReadSentence]:
    """The noun phrases of each sentence, with their stances. A text that is not English has none."""
    if not is_english(text):
        return []
    return [
        _stances(sentence, _lists_absent_things(paragraph.lead_in) and number == 0)
        for paragraph in paragraphs(text)
        for number, sentence in enumerate(sentences(paragraph))
    ]


def is_asserted(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` lies outside every noun phrase that the text denies or leaves open."""
    doubted = (phrase for sentence in read(text) for phrase, stance in sentence if stance != "asserted")
    return not any(phrase.start < end and start < phrase.nouns[-1].end for phrase in doubted)


@functools.lru_cache(maxsize=16)
def _lists_absent_things(lead_in: Paragraph | None) -> bool:
    if lead_in is None:
        return False
    last = [words for words in sentences(lead_in)[-1:] if words[-1].word != "."]
    return any(map(_announces_absence, last)) or _lists_absent_things(lead_in.lead_in)


def _announces_absence(words: Sequence[TaggedWord]) -> bool:
    """Whether these words introduce what is not there, as "Not visible:" does."""
    if any(phrase.name for phrase in noun_phrases(words)[-1:]):
        return False
    return bool(_ABSENT.search(spelled(words)) or _DENIES_NEXT.search(spelled(words)))


def _stances(sentence: Sequence[TaggedWord], all_denied: bool) -> ReadSentence:
    phrases = noun_phrases(sentence)
    colon = next((at for at, word in enumerate(sentence) if word.word == ":"), 0)
    denied_from = sentence[colon].end if colon and _announces_absence(sentence[:colon]) else sentence[-1].end
    found: ReadSentence = []
    hedged = False
    for number, phrase in enumerate(phrases):
        clause = _CLAUSE_BREAK.split(spelled(phrase.before))
        hedged = (hedged and len(clause) == 1) or bool(
            _HEDGE.search(f"{clause[-1]} {spelled(phrase.modifiers)}")
        )
        goes_on = bool(found) and found[-1][1] == "denied" and _continues_denial(phrases, number)
        if all_denied or phrase.start >= denied_from or goes_on or _is_denied(phrase):
            stance: Stance = "open" if hedged else "denied"
        elif phrase.is_definite:
            stance = "asserted"  # "the dog" is taken for granted, whatever is said of it
        else:
            is_choice = "or" in (spelled(phrase.before[-1:]), spelled(phrase.after[:1]))
            is_unsure = hedged or is_choice or spelled(phrase.after[:1]) in ("may", "might", "could")
            stance = "open" if is_unsure or re.search(_NOT, clause[-1]) else "asserted"
        found.append((phrase, stance))
    return found


def _is_denied(phrase: NounPhrase) -> bool:
    if spelled(phrase.lead[:1]) in ("no", "neither", "zero"):
        return True
    if _DENIES_LAST.match(spelled(phrase.after)):
        return True
    return not phrase.is_definite and bool(_DENIES_NEXT.search(spelled(phrase.before)))


def _continues_denial(phrases: Sequence[NounPhrase], number: int) -> bool:
    """Whether a phrase is denied along with the one before it, as in "no cars, buses or trucks"."""
    joint = spelled(phrases[number].before)
    if joint == "of":
        return bool(_TRACES.fullmatch(phrases[number - 1].nouns[-1].word))
    if joint == ",":  # "with no people, cars fill the street" is no list
        later = next((each for each in phrases[number + 1 :] if spelled(each.before) != ","), None)
        return later is not None and _ends_list(later)
    return _ends_list(phrases[number])


def _ends_list(phrase: NounPhrase) -> bool:
    joint = spelled(phrase.before).removeprefix(", ")
    return joint in ("or", "nor") or (joint == "and" and not phrase.lead)
