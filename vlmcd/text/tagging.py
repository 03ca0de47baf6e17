"""Splits English prose into sentences, and gives each word its part of speech with the HanTa tagger."""

import functools
import re
from importlib.resources import files
from itertools import pairwise
from typing import Any, NamedTuple

from HanTa.HanoverTagger import HanoverTagger

from vlmcd.text.lexicon import singular
from vlmcd.text.markdown import Paragraph, paragraphs

NOT_ENGLISH = "Only English can be checked, and this text seems to be in another language."
LONGEST_WORD = 30  # characters; the tagger's time grows steeply with the length of an unknown word

# The tagger expects "doesn't" as "does" and "n't", and "dog's" as "dog" and "'s".
# A preposition of several words, such as "in front of", is one token.
_LONG_PREPOSITION = (
    r"(?:on top|in front|(?:to|on) the (?:left|right)|inside|outside) of|(?:next|close) to"
    r"|(?:far away|far|away) from"
)
_TOKEN = re.compile(
    rf"\b(?:{_LONG_PREPOSITION})\b|"
    r"\w+?(?=n['’]t\b)|\bcan(?=not\b)|n['’]t\b|(?<=\w)['’](?:s|re|ve|m|ll|d)\b|\w+(?:-\w+|(?<=\d)[.,]\d+)*|\S",
    re.IGNORECASE,
)
_SENTENCE_BREAK = re.compile(r"[.!?]['\"”’)]*\s+|\w *\n\s*(?=[A-Z•])")
# The start of a CLAWS5 tag, as in the British National Corpus, and the part of speech that we take it for.
_PARTS = {
    "AT": "determiner", "DT": "determiner", "DPS": "determiner", "CRD": "number", "ORD": "adverb",
    "AJ": "adjective", "NN": "noun", "NP": "noun", "UNC": "noun", "VVG": "participle", "VVN": "participle",
    "VV": "verb", "VB": "be", "VH": "verb", "V": "auxiliary", "PR": "preposition", "AVP": "preposition",
    "AV": "adverb", "XX": "not", "POS": "possessive", "CJ": "conjunction", "PN": "pronoun", "EX": "pronoun",
}  # fmt: skip


class TaggedWord(NamedTuple):
    start: int
    end: int
    word: str  # in lower case
    part: str  # of speech: one of the values of `_PARTS`, or "other"
    lemma: str  # the dictionary form of a verb, and otherwise the word


@functools.cache
def _tagger() -> Any:
    # A bare file name would be looked for in the working folder first, and then unpickled.
    return HanoverTagger(str(files("HanTa") / "morphmodel_en.pgz"))


def sentences(paragraph: Paragraph) -> list[list[TaggedWord]]:
    edges = [0, *(found.end() for found in _SENTENCE_BREAK.finditer(paragraph.text)), len(paragraph.text)]
    tagged = []
    for start, end in pairwise(edges):
        tokens = list(_TOKEN.finditer(paragraph.text, start, end))
        words = [token[0].lower().replace("’", "'")[:LONGEST_WORD] for token in tokens]
        tags = _tagger().tag_sent(
            ["at" if " " in word else word for word in words], taglevel=0, casesensitive=False
        )
        sentence = []
        for token, word, tag in zip(tokens, words, tags, strict=True):
            part = next((part for prefix, part in _PARTS.items() if tag.startswith(prefix)), "other")
            lemma = _tagger().analyze(word, tag)[0] if tag.startswith("V") else word
            part = part if re.search(r"\w|'", word) else "other"
            start = paragraph.start + token.start()
            sentence.append(TaggedWord(start, start + len(token[0]), word, part, lemma))
        tagged.append(sentence)
    return [sentence for sentence in tagged if sentence]


def is_english(text: str) -> bool:
    """Whether at least half of the text's words are common English words. A text without words passes."""
    prose = " ".join(paragraph.text for paragraph in paragraphs(text))
    words = re.findall(r"[^\W\d_]{2,}", prose.lower())
    return 2 * sum(map(is_english_word, words)) >= len(words)


def is_english_word(word: str) -> bool:
    if word not in _tagger().cache:  # which holds the frequent words of the tagger's corpus
        return singular(word) is not None
    return _tagger().tag_word(word, casesensitive=False)[0][0] not in ("UNC", "NP0") or bool(singular(word))
