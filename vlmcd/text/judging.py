"""Whether a short answer is right."""

import functools
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
NUMBER_WORDS = {word: str(number) for number, word in enumerate(_NUMBERS)} | {"none": "0"}
ARTICLES = ("a", "an", "the")

_SAME_WORDS = NUMBER_WORDS | {"true": "yes", "false": "no", "grey": "gray"}
_TEENS = "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SAME_WORDS |= {word: str(number) for number, word in enumerate(_TEENS.split(), 11)}
_SAME_WORDS |= {word: str(10 * number) for number, word in enumerate(_TENS.split(), 2)}
_TENS_AND_UNITS = re.compile(rf"\b({_TENS.replace(' ', '|')})[ -]({'|'.join(_NUMBERS[1:10])})\b")
_NUMBER = re.compile(r"((?<!\w)-?(?:\d{1,3}(?:[ '’]\d{3}\b)+|\d+|(?<!\.)\.\d+)(?:[.,]\d+)*)")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:(,\d{3})+(\.\d+)?|(\.\d{3})(?:(\.\d{3})+(,\d+)?|(,\d+)))")
_LABEL = re.compile(r"^\s*answer\s*:", re.IGNORECASE)
_OPTION = re.compile(r"\s*\(?([A-Za-z])[.):](\s|$)")  # "B. cat", but not "A cat"


class Verdict(NamedTuple):
    parsed: str | None  # None when the text holds no answer of the kind asked for
    score: float  # from 0 to 1, by the benchmark's official rule


def _plain_number(written: str) -> str:
    """Without separators of thousands or trailing zeros, and with a point: 1,000 is 1000, and 2,50 is 2.5."""
    number = re.sub("[ '’]", "", written)
    if match := _THOUSANDS.fullmatch(number):
        number = number.replace("," if match[1] else ".", "")
    if not (parts := re.fullmatch(r"(-?)(\d*)[.,](\d+)", number)):
        return number
    return f"{parts[1]}{parts[2] or 0}.{parts[3]}".rstrip("0").removesuffix(".")


@functools.lru_cache(maxsize=100_000)
def normalise(answer: str) -> str:
    """Unlike VQA's normalisation, this keeps a minus sign and an answer that is just the letter A."""
    words = []
    text = unicodedata.normalize("NFKC", answer).casefold().replace("−", "-")
    text = _TENS_AND_UNITS.sub(lambda words: _SAME_WORDS[words[1]][0] + _SAME_WORDS[words[2]], text)
    for index, part in enumerate(_NUMBER.split(text)):
        if index % 2:
            words.append(_plain_number(part))
        else:
            words += "".join(" " if unicodedata.category(c).startswith("P") else c for c in part).split()
    words = [word for word in words if word not in ARTICLES] or words
    return " ".join(_SAME_WORDS.get(word, word) for word in words)


def judge(text: str, truths: Iterable[str]) -> Verdict:
    """Right if an accepted answer, once normalised. For yes, no or a letter, the first word decides."""
    text = _LABEL.sub("", text)
    said, accepted = normalise(text), {normalise(truth) for truth in truths}
    if accepted <= {"yes", "no"}:
        first_word = said.partition(" ")[0]
        said = first_word if first_word in ("yes", "no") else ""
    elif all(len(truth) == 1 and truth.isalpha() for truth in accepted) and (option := _OPTION.match(text)):
        said = option[1].lower()
    return Verdict(said or None, float(bool(said) and said in accepted))
