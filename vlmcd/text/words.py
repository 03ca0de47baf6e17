"""The words of a written text, and the tokens that wrote each."""

import re
from collections.abc import Sequence
from itertools import accumulate

from vlmcd.errors import VlmcdError

_WORD = re.compile(r"\w+(?:['’-]\w+)*")


def word_spans(text: str) -> list[tuple[int, int]]:
    return [word.span() for word in _WORD.finditer(text)]


def is_unfinished(text: str) -> bool:
    """Whether the text stops in the middle of a sentence, as it does when a token limit cuts it off."""
    bare = re.sub(r"</?[\w|]+>", "", text).rstrip(" \t\r\n\"'”’»)]*_`")
    return bool(bare) and (bare.endswith("...") or bare[-1] not in ".!?。！？")


def find_span(text: str, words: str | tuple[int, int]) -> tuple[int, int]:
    """The span where `words` first occur in the text. If a span is given, it is checked and returned."""
    if isinstance(words, str):
        found = words.strip() and re.search(rf"(?<!\w){re.escape(words.strip())}(?!\w)", text, re.IGNORECASE)
        if not found:
            raise VlmcdError(f"{words!r} is not in the text {text!r}.")
        return found.span()
    start, end = words
    if not (0 <= start < end <= len(text) and text[start:end].strip()):
        raise VlmcdError(f"The text has no word from character {start} to {end}.")
    return start, end


def token_ranges(pieces: Sequence[str], spans: Sequence[tuple[int, int]]) -> list[range]:
    """The tokens that wrote each span of the stripped text. An empty piece belongs to the next character."""
    whole = "".join(pieces)
    edges = list(accumulate(map(len, pieces), initial=len(whole.lstrip()) - len(whole)))
    ranges = []
    for start, end in spans:
        inside = [
            at for at in range(len(pieces)) if edges[at] < end and max(edges[at + 1] - 1, edges[at]) >= start
        ]
        ranges.append(range(inside[0], inside[-1] + 1))
    return ranges
