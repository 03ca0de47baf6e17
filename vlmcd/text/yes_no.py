"""Reads an answer as yes or no. Every benchmark and the page judge such answers through `read_yes_no`."""

import functools
import re

from vlmcd.text.normalising import normalise

NEGATIONS = {"not", "no", "never", "cannot"}
DOUBTS = {"or", "but", "if", "whether", "maybe", "might", "may", "could", "perhaps", "possibly", "unclear"}
SENTENCE_END = re.compile(r"[.!?](?:\s|$)|\n")

_MEANINGS = dict.fromkeys(("yes", "yeah", "yep", "true"), "yes") | dict.fromkeys(
    ("no", "nope", "false"), "no"
)
_WORD = f"({'|'.join(_MEANINGS)})"
_CLAUSE_END = r"(?= *(?:$|[^\w -]|-(?!\w)|because\b|since\b|as\b|there\b))"
# Reasoning, an echoed prompt, HTML tags, special tokens, Markdown and quotation marks.
_MARKUP = re.compile(r"\A.*(?:</think>|\bassistant:)|</?[\w|]+>|\\(?:boxed|text)|[*_`\"“”{}]", re.DOTALL)
_EVASION = re.compile(r"\W*(?:yes ?(?:or|and|/) ?no\b|no (?:idea|clue|doubt|way to)\b)")
# Where an answer may state its yes or no, in order of precedence.
_STATEMENTS = (
    re.compile(rf"\banswer(?: to [^.\n]{{1,80}}?)?(?: is| would be)?\W+{_WORD}(?!/){_CLAUSE_END}"),
    re.compile(rf"\A\W*(?:answer\W+)?{_WORD}\b"),
    re.compile(rf"(?:[.,:;!?\n—–]|\b(?:so|say|therefore)\b) *{_WORD}(?!/){_CLAUSE_END}"),
)
_UNSURE = re.compile(r"\b(?:sure|certain|clear|know|tell|determine|say|answer|possible|able|sorry|help)\b")
_SCENE = re.compile(r"\b(?:(?:in|on|of) )?(?:this |that )?(?:image|picture|photo|photograph|scene)\b")
_FILLERS = re.compile(
    r"\b(?:is|are|was|were|be|do|does|did|has|have|can|ca|there|it|they|this|that|s|any|some|i|you|see"
    r"|shows?|contains?|visible|present)\b"
)
_PLACES = {"in", "on", "at", "near", "next", "beside", "behind", "under", "by", "with"}


@functools.lru_cache(maxsize=100_000)
def read_yes_no(answer: str, question: str | None = None) -> str | None:
    """Returns "yes", "no", or None if the answer says neither or both.

    A stated yes or no decides, as in "**No**, a cat" or "The answer is yes". Otherwise the first sentence
    must affirm or deny the `question`. Without a question, that sentence is taken to be on the subject.
    """
    text = _MARKUP.sub(" ", answer.casefold()).strip()
    text = re.sub(r"[^\S\n]+", " ", text)
    if _EVASION.match(text):
        return None
    for statement in _STATEMENTS:
        if stated := {_MEANINGS[word] for word in statement.findall(text)}:
            return stated.pop() if len(stated) == 1 else None
    sentence = SENTENCE_END.split(text)[0]
    words = content_words(sentence)
    if DOUBTS.intersection(words) or _UNSURE.search(sentence):
        return None
    if question is not None:
        return _restatement(words, content_words(question.partition("?")[0]))
    if NEGATIONS.intersection(words):
        return "no"
    return "yes" if re.match(r"there (is|are) (an?|some|one|two|several) ", sentence) else None


def content_words(text: str) -> list[str]:
    """The words that carry the meaning: "There isn't a dog in the image" gives ["not", "dog"]."""
    plain = normalise(re.sub(r"n['’]t\b", " not", text, flags=re.IGNORECASE))
    return _FILLERS.sub(" ", _SCENE.sub(" ", plain)).split()


def _restatement(said: list[str], asked: list[str]) -> str | None:
    """Yes if the sentence repeats the question as a statement, and no if it repeats it with a negation."""
    stated = [word for word in said if word not in NEGATIONS]
    negations = len(said) - len(stated)
    if not asked or stated[: len(asked)] != asked:
        return None
    rest = stated[len(asked) :]
    if negations:  # "no dog on the sofa" does not rule out a dog elsewhere
        return "no" if negations == 1 and not rest else None
    return "yes" if not rest or rest[0] in _PLACES else None
