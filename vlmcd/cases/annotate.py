"""Adds what a person types to a case: its title, notes and truth, and marks on its words."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from vlmcd.cases.document import AnyCase, check_annotations
from vlmcd.cases.types import Mark, SomeCase, Text
from vlmcd.errors import VlmcdError
from vlmcd.settings import look_up
from vlmcd.text.vocabulary import Vocabulary

Offsets = tuple[int, int]


def annotate(
    case: SomeCase,
    title: str | None = None,
    notes: str | None = None,
    tags: str | Iterable[str] | None = None,
    truth: str | None = None,
    *,
    objects: str | Iterable[str] | None = None,
    credit: str | None = None,
    author: str | None = None,
) -> SomeCase:
    """A copy with these annotations. Those that are not given stay as they were.

    `truth` is an answer's true answer. `objects` is every COCO object in a captioned picture, so any other
    that a caption names is false. `credit` is the picture's author and licence, which every export shows.
    `author` is whoever made the case. Tags and objects may be one string with commas.
    """
    lines = {"title": title, "author": author, "credit": credit, "truth": truth}
    fields: dict[str, object] = {name: _one_line(text) for name, text in lines.items() if text is not None}
    if notes is not None:
        fields["notes"] = _well_formed(notes).strip()
    if tags is not None:
        fields["tags"] = _listed(tags)
    if objects is not None:
        fields |= {"objects": coco_classes(objects), "absent": None}
    annotated = case.model_copy(update={name: fields[name] for name, _ in case if name in fields})
    check_annotations(annotated)
    return annotated  # type: ignore[return-value]


def coco_classes(objects: str | Iterable[str]) -> tuple[str, ...]:
    """The classes that these words name: "man" is a person."""
    classes = []
    for word in _listed(objects):
        if not (mentions := Vocabulary.default().mentions(word)):
            raise VlmcdError(f"{word!r} is none of COCO's 80 objects: use vlmcd.mark for other words.")
        classes += [mention.object for mention in mentions]
    return tuple(dict.fromkeys(classes))


def mark(
    case: SomeCase, words: str | Sequence[str] | Offsets, true: bool | None, text: str | None = None
) -> SomeCase:
    """A copy in which these words are marked true or false. With `true=None` they lose their mark.

    `words` is a phrase, which is marked wherever it stands, a list of them, or characters (start, end).
    `text` names one of `case.texts`, such as "debiased". Without it, all of them are marked.
    """
    if true not in (True, False, None):
        raise VlmcdError(f"A mark is True, False or None, not {true!r}.")
    if not isinstance(words, str) and all(isinstance(phrase, str) for phrase in words):
        return reduce(lambda marked, phrase: mark(marked, str(phrase), true, text), words, case)
    if text is not None:
        text = look_up("text", text, {name: name for name in case.texts})
    elif not isinstance(words, str) and len(case.texts) > 1:
        raise VlmcdError(f"Say which text to mark, with text=: one of {', '.join(case.texts)}.")
    spans = {name: _spans(words, each.text) for name, each in case.texts.items() if text in (None, name)}
    if not any(spans.values()):
        raise VlmcdError(f"{words!r} is not in {f'the {text} text' if text else 'any text of this case'}.")
    texts = {name: _marked(each, spans.get(name, []), true) for name, each in case.texts.items()}
    return case.with_texts(texts)  # type: ignore[return-value]


def _spans(words: Any, text: str) -> list[Offsets]:
    if not isinstance(words, str):
        start, end = words
        return [(start, end)] if 0 <= start < end <= len(text) else []
    # Whole words, so that "man" is not found in "woman". Scripts without spaces have no such edges.
    phrase = r"\s+".join(map(re.escape, words.split()))
    pattern = rf"(?:(?<![a-z\d])|(?![a-z\d])){phrase}(?:(?![a-z\d])|(?<![a-z\d]))"
    return [found.span() for found in re.finditer(pattern, text, re.IGNORECASE) if found[0]]


def _marked(text: Text, spans: Iterable[Offsets], true: bool | None) -> Text:
    """The text with these spans marked. A new mark replaces the part of an older one that it covers."""
    marks = list(text.marks)
    for start, end in spans:
        parts = [(m.start, min(m.end, start), m.true) for m in marks]
        parts += [(max(m.start, end), m.end, m.true) for m in marks]
        parts += [] if true is None else [(start, end, true)]
        marks = [Mark(start=a, end=b, true=value) for a, b, value in sorted(parts) if text.text[a:b].strip()]
    return text.model_copy(update={"marks": tuple(marks)})


def file_stem(case: AnyCase) -> str:
    """A file name for the case. It has only the heading's letters and digits, so any file system takes it."""
    words = "-".join(re.findall(r"[^\W_]+", case.heading.lower()))
    return f"case-{words[:48]}".rstrip("-")


def _listed(items: str | Iterable[str]) -> tuple[str, ...]:
    words = items.split(",") if isinstance(items, str) else items
    return tuple(dict.fromkeys(filter(None, map(_one_line, words))))


def _well_formed(text: str) -> str:
    return text.encode(errors="replace").decode()  # a browser can send a lone surrogate


def _one_line(text: str) -> str:
    return " ".join(_well_formed(text).split())
