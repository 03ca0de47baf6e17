"""Gives a short answer one spelling, so that "Two." and "2" compare as equal."""

import functools
import re
import unicodedata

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


def _plain_number(written: str) -> str:
    """Drops thousands separators and trailing zeros: 1,000 becomes 1000, and 2,50 becomes 2.5."""
    number = re.sub("[ '’]", "", written)
    if match := _THOUSANDS.fullmatch(number):
        number = number.replace("," if match[1] else ".", "")
    if not (parts := re.fullmatch(r"(-?)(\d*)[.,](\d+)", number)):
        return number
    return f"{parts[1]}{parts[2] or 0}.{parts[3]}".rstrip("0").removesuffix(".")


@functools.lru_cache(maxsize=100_000)
def normalise(answer: str) -> str:
    """Lower case, with digits for numbers, and no punctuation or articles. A minus or a lone "A" stays."""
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
