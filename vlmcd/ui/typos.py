"""Keeps a question's true answer when a typo in the question is corrected."""

import re
from difflib import SequenceMatcher

from vlmcd.text.tagging import is_english_word
from vlmcd.ui.fields import ASK_PICTURE, HISTORY, QUESTION, TRUTH
from vlmcd.ui.screen import Reply, Screen, subject

LEAST_LIKENESS = 0.6  # by difflib's ratio: "dgo" and "dog" have 0.67
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d]+|[-+<=>]")


def mends_typos(before: str, after: str) -> bool:
    """Whether only spelling, spacing or punctuation changed. From "cat" to "car" is another question."""
    old, new = (_WORD.findall(text.casefold()) for text in (before, after))
    if "".join(old) == "".join(new):
        return True
    return len(old) == len(new) and all(a == b or _mends_word(a, b) for a, b in zip(old, new, strict=True))


def _mends_word(old: str, new: str) -> bool:
    is_alike = old.isalpha() and SequenceMatcher(None, old, new).ratio() >= LEAST_LIKENESS
    return is_alike and is_english_word(new) and not is_english_word(old)


def keep_truth(screen: Screen) -> Reply:
    """A panel with nothing to draw. It copies the true answer from the question as it was misspelt."""
    conversation = subject(screen[ASK_PICTURE], screen[HISTORY], "")
    truths = screen.by_subject(TRUTH)
    for about in truths:
        truth = screen.of(TRUTH, about)
        if not (truth and about.startswith(conversation)):
            continue
        # The question is only read here, so typing calls the server only if this picture has a true answer.
        asked = conversation + screen[QUESTION]
        if asked not in truths and mends_typos(about.removeprefix(conversation), screen[QUESTION]):
            return Reply(by_subject=TRUTH.to_for(asked, truth))
    return Reply()
