"""Whether an answer is right when it may be a sentence. Where that is not clear, it is not judged."""

import re

from vlmcd.text.judging import judge, normalise

COLOURS = {"black", "white", "gray", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown"}

_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|\n")
_SCENE = re.compile(r"\b(?:(?:in|on|of) )?(?:this |that )?(?:image|picture|photo|photograph|scene)\b")
_FILLERS = re.compile(
    r"\b(?:is|are|was|were|be|do|does|did|has|have|can|there|it|they|this|that|s|any|some|i|you|see"
    r"|shows?|contains?|visible|present)\b"
)
_NEGATIONS = {"not", "no", "never", "cannot"}
_DOUBTS = {"or", "but", "if", "whether", "maybe", "might", "may", "could", "perhaps", "possibly", "unclear"}
_PLACES = {"in", "on", "at", "near", "next", "beside", "behind", "under", "by", "with"}


def _content(text: str) -> list[str]:
    """The words that carry the meaning: "There isn't a dog in the image" gives not, dog."""
    plain = normalise(re.sub(r"n['’]t\b", " not", text, flags=re.IGNORECASE))
    return _FILLERS.sub(" ", _SCENE.sub(" ", plain)).split()


def _yes_or_no(said: list[str], question: str) -> str | None:
    """A sentence says yes or no if it only repeats the question, as a statement or as a denial."""
    asked = _content(question.partition("?")[0])
    stated = [word for word in said if word not in _NEGATIONS]
    denials = len(said) - len(stated)
    if not asked or stated[: len(asked)] != asked:
        return None
    rest = stated[len(asked) :]
    if denials:  # "no dog on the sofa" leaves a dog elsewhere open
        return "no" if denials == 1 and not rest else None
    return "yes" if not rest or rest[0] in _PLACES else None


def _rivals(word: str, truth: str) -> bool:
    return {word, truth} <= COLOURS or (word.isdecimal() and truth.isdecimal())


def is_right(answer: str, truth: str, question: str = "") -> bool | None:
    """None if a person has to decide."""
    exact, wanted = judge(answer, [truth]), normalise(truth)
    if exact.score == 1:
        return True
    first, *later = _SENTENCE_END.split(answer.strip(), maxsplit=1)
    said = _content(first)
    closed = wanted in ("yes", "no")
    if exact.parsed and (closed or (len(wanted) == len(exact.parsed) == 1)):
        return False
    if _DOUBTS.intersection(said):
        return None
    if closed:
        meant = _yes_or_no(said, question)
        return None if meant is None else meant == wanted
    if _NEGATIONS.intersection(said) and normalise(first) != "no":
        return None
    sought = wanted.split()
    new = [word for word in said if word in sought or word not in _content(question)]
    if new == sought:
        return True
    bare = len(normalise(first).split()) <= len(sought) and not "".join(later).strip()
    if not set(sought).intersection(said) and (bare or (len(new) == 1 and _rivals(new[0], wanted))):
        return False
    return None
