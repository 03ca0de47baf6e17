"""The example pictures, with their credits and their model-labelled questions."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from vlmcd.cases.credit import example_credits
from vlmcd.settings import Style

FOLDER = Path(__file__).with_name("pictures")


@dataclass(frozen=True)
class Example:
    picture: Path
    title: str
    credit: str  # the author and the licence
    objects: tuple[str, ...]  # the COCO classes that are in the picture
    question: str = ""
    style: Style | None = None
    truth: str = ""


@cache
def labelled_questions() -> tuple[Example, ...]:
    """Every question on every picture."""
    return tuple(
        Example(
            FOLDER / entry["file"],
            entry["title"],
            example_credits()[FOLDER / entry["file"]],
            tuple(entry["objects"]),
            **question,
        )
        for entry in json.loads(FOLDER.with_suffix(".json").read_text(encoding="utf-8"))
        for question in entry["questions"]
    )


def example(file: str, question: str | None = None) -> Example:
    """The example with this picture and labelled question. Without a question, it is one for captioning."""
    on_picture = [each for each in labelled_questions() if each.picture.name == file]
    if question is None:
        first = on_picture[0]
        return Example(first.picture, first.title, first.credit, first.objects)
    return {each.question: each for each in on_picture}[question]
