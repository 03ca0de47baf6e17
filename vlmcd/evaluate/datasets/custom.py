"""The user's own table of image, question and answer, perhaps with options and a category."""

from pathlib import Path
from string import ascii_uppercase

from vlmcd.evaluate.datasets import mmbench
from vlmcd.evaluate.datasets.files import read_table
from vlmcd.evaluate.datasets.pictures import locate
from vlmcd.evaluate.datasets.records import (
    IMAGE_NAMES,
    QUESTION_NAMES,
    TABLE_PATTERNS,
    TRUTH_NAMES,
    Exclusive,
)
from vlmcd.evaluate.datasets.truths import read_options, read_truths
from vlmcd.evaluate.items import Item
from vlmcd.text import judging
from vlmcd.text.judging import Verdict

_ANSWER_NAMES = Exclusive(("answers", "label", *TRUTH_NAMES, "target", "correct", "solution", "answer_1"))
_COLUMNS = {"image": IMAGE_NAMES, "question": QUESTION_NAMES, "answer": _ANSWER_NAMES}
_OPTIONAL = {"options": ("choices", "candidates"), "category": ()}


def read(data: Path, images: Path | None = None) -> list[Item]:
    file, records = read_table(data, "questions", TABLE_PATTERNS, _COLUMNS, _OPTIONAL)
    options = [read_options(record) for record in records]
    rows = zip(records, options, read_truths(records, options), locate(file, records, images), strict=True)
    return [
        Item(
            str(number),
            *picture,
            mmbench.with_options(record, own) if own else record.text("question"),
            record.category(),
            truth,
            options=own,
        )
        for number, (record, own, truth, picture) in enumerate(rows, 1)
    ]


def judge(item: Item, text: str) -> Verdict:
    if not item.options:
        return judging.judge(text, item.truth, item.prompt)
    options = dict(zip(ascii_uppercase, item.options, strict=False))
    # MMBench's rule alone would take "A cat" for option A, and "10" for the options 1 and 10 at once.
    same = [a for a, option in options.items() if judging.judge(text, [option]).score]
    bare = text.strip(" \n.()").upper()
    said = (
        bare if bare in options else same[0] if len(same) == 1 else mmbench.chosen_option(item.options, text)
    )
    return Verdict(said, float(said in item.truth))
