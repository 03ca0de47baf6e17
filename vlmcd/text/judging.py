"""Whether a short answer is right."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
NUMBER_WORDS = {word: str(number) for number, word in enumerate(_NUMBERS)} | {"none": "0"}
ARTICLES = ("a", "an", "the")

_SAME_WORDS = NUMBER_WORDS | {"true": "yes", "false": "no", "grey": "gray"}
_NUMBER = re.compile(r"((?<!\w)-?\d+(?:[.,]\d+)*)")
_LABEL = re.compile(r"^\s*answer\s*:", re.IGNORECASE)
_OPTION = re.compile(r"\s*\(?([A-Za-z])[.):](\s|$)")  # "B. cat", but not "A cat"


class Verdict(NamedTuple):
    parsed: str | None  # None when the text holds no answer of the kind asked for
    score: float  # from 0 to 1, by the benchmark's official rule


def normalise(answer: str) -> str:
    """Unlike VQA's normalisation, this keeps a minus sign and an answer that is just the letter A."""
    words = []
    for index, part in enumerate(_NUMBER.split(unicodedata.normalize("NFKC", answer).casefold())):
        if index % 2:
            words.append(re.sub(r"\.0{1,2}$", "", part))  # spreadsheets write 2 as 2.0 or 2.00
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
