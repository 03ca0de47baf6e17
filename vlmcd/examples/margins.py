"""Stored log-odds of yes for a few methods, on all the labelled "Is there" questions of the examples.

Unlike the other stored runs these were not picked, so a lesson can score them as a small benchmark.
"""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from vlmcd.evaluate.items import Answer, Item
from vlmcd.examples.gallery import Example, labelled_questions
from vlmcd.examples.stored import FOLDER
from vlmcd.files import write_atomically

FILE = "margins.csv"
COMPARED = ("plain", "vcd", "zoom")


def presence_questions() -> list[Example]:
    return [each for each in labelled_questions() if re.fullmatch(r"Is there.*in the image\?", each.question)]


def store_margins(rows: Iterable[tuple[Example, Mapping[str, float | None]]], folder: Path = FOLDER) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["picture", "question", "truth", *COMPARED])
    for example, margins in rows:
        writer.writerow([example.picture.name, example.question, example.truth, *map(margins.get, COMPARED)])
    write_atomically(folder / FILE, text.getvalue().encode())


@cache
def stored_margins(method: str) -> tuple[Answer, ...]:
    """Each margin is the log-odds of yes against no."""
    with (FOLDER / FILE).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return tuple(
        Answer(
            Item(str(n), row["picture"], FOLDER, row["question"], "", (row["truth"],)), "", float(row[method])
        )
        for n, row in enumerate(rows)
    )
