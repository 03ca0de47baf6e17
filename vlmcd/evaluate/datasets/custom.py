"""The user's own table of image, question and answer, with an optional category."""

from pathlib import Path

from vlmcd.evaluate.datasets.files import choose_file, picture_folder
from vlmcd.evaluate.datasets.records import IMAGE_NAMES, read_records
from vlmcd.evaluate.items import Item
from vlmcd.text import judging
from vlmcd.text.judging import Verdict

_COLUMNS = {"image": IMAGE_NAMES, "question": ("prompt", "text"), "answer": ("answers", "label", "truth")}


def read(data: Path, images: Path | None = None) -> list[Item]:
    """Read CSV, TSV, JSON Lines or a JSON array. In JSON, `answer` may list several accepted answers."""
    file = choose_file(data, "questions", "*.csv", "*.tsv", "*.jsonl", "*.json")
    records = read_records(file, _COLUMNS)
    folder = picture_folder(file, {record.picture() for record in records}, images)
    items = []
    for number, record in enumerate(records, 1):
        if not (truth := record.texts("answer")):
            raise record.fault("`answer` is missing or empty")
        name, category = record.picture(), record.category()
        items.append(Item(str(number), name, folder / name, record.text("question"), category, truth))
    return items


def judge(item: Item, text: str) -> Verdict:
    return judging.judge(text, item.truth)
