"""Judges a model's answer against the true one."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from vlmcd.text.normalising import normalise
from vlmcd.text.yes_no import read_yes_no

_LABEL = re.compile(r"^\s*answer\s*:", re.IGNORECASE)
_OPTION = re.compile(r"\s*\(?([A-Za-z])[.):](\s|$)")  # "B. cat", but not "A cat"
_OPEN_QUESTION = re.compile(r"\W*(what|which|where|who|how)\b", re.IGNORECASE)


class Verdict(NamedTuple):
    parsed: str | None  # the answer that was read from the text, or None if it is unreadable
    score: float  # from 0 (wrong) to 1 (right)


def judge(text: str, truths: Iterable[str], question: str = "") -> Verdict:
    """A short answer is right if it equals one of the `truths` once both are normalised."""
    text = _LABEL.sub("", text)
    accepted = {normalise(truth) for truth in truths}
    said: str | None
    if accepted == {"no"} and _OPEN_QUESTION.match(question):
        # The question has a false premise. An answer that does not deny it has accepted it.
        said = "no" if read_yes_no(text) == "no" or normalise(text) in ("none", "0") else "yes"
    elif accepted <= {"yes", "no"}:
        said = read_yes_no(text, question)
    elif all(len(truth) == 1 and truth.isalpha() for truth in accepted) and (option := _OPTION.match(text)):
        said = option[1].lower()
    else:
        said = normalise(text) or None
    return Verdict(said, float(said in accepted))
