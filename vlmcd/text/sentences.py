"""Judges an answer that may be a whole sentence, as on the page. An unclear one is left to a person."""

from vlmcd.text.judging import judge
from vlmcd.text.normalising import normalise
from vlmcd.text.rivals import COLOURS
from vlmcd.text.typed_truths import spelled_out_truth
from vlmcd.text.yes_no import DOUBTS, NEGATIONS, SENTENCE_END, content_words


def is_right(answer: str, truth: str, question: str = "") -> bool | None:
    """Returns None if a person has to decide."""
    truth = spelled_out_truth(truth, question)
    verdict = judge(answer, [truth], question)
    wanted = normalise(truth)
    if verdict.score == 1:
        return True
    if wanted in ("yes", "no"):
        return False if verdict.parsed else None
    if verdict.parsed and len(wanted) == len(verdict.parsed) == 1:  # another letter or digit
        return False
    first, *later = SENTENCE_END.split(answer.strip(), maxsplit=1)
    said = content_words(first)
    if DOUBTS.intersection(said) or (NEGATIONS.intersection(said) and normalise(first) != "no"):
        return None
    sought = wanted.split()
    new = [word for word in said if word in sought or word not in content_words(question)]
    if new == sought:
        return True
    is_short = len(normalise(first).split()) <= len(sought) and not "".join(later).strip()
    if not set(sought).intersection(said) and (is_short or (len(new) == 1 and _same_kind(new[0], wanted))):
        return False
    return None


def _same_kind(word: str, truth: str) -> bool:
    """Whether both are colours or both are numbers, so that saying one rules out the other."""
    return {word, truth} <= set(COLOURS) or (word.isdecimal() and truth.isdecimal())
