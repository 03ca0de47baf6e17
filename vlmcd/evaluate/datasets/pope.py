"""POPE (Li et al., 2023): is this object in the picture?"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from vlmcd.evaluate.datasets.files import picture_folder, visible_files
from vlmcd.evaluate.datasets.records import IMAGE_NAMES, read_records
from vlmcd.evaluate.items import Answer, Item, checked
from vlmcd.evaluate.metrics.scoring import Figures, Tally, percent, percent_or_zero
from vlmcd.text.judging import Verdict

_COLUMNS = {"image": IMAGE_NAMES, "text": ("question",), "label": ("answer",)}


def read(data: Path, images: Path | None = None) -> list[Item]:
    """Read one split's file, or a folder of them. Each split is a category."""
    files = [data]
    if data.is_dir():
        files = visible_files(data, "*.json", "*.jsonl")
        files = [file for file in files if "pope" in file.name.lower()] or files
    splits = [_split_name(file) for file in files]
    if len(set(splits)) < len(splits):  # the COCO, A-OKVQA and GQA versions side by side
        splits = [file.stem for file in files]
    items = [
        item for file, split in zip(files, splits, strict=True) for item in _read_split(file, split, images)
    ]
    return checked(items, data)


def _split_name(file: Path) -> str:
    return next((name for name in ("random", "popular", "adversarial") if name in file.stem), file.stem)


def _read_split(file: Path, split: str, images: Path | None) -> Iterator[Item]:
    records = read_records(file, _COLUMNS)
    folder = picture_folder(file, {record.picture() for record in records}, images)
    for number, record in enumerate(records, 1):
        label = record.text("label").lower()
        if label not in ("yes", "no"):
            raise record.fault(f"the label must be yes or no, not {label!r}")
        yield Item(
            id=f"{split}/{record.optional('question_id') or number}",
            picture=record.picture(),
            source=folder / record.picture(),
            prompt=record.text("text"),
            category=split,
            truth=(label,),
        )


def judge(item: Item, text: str) -> Verdict:
    """The official rule: no if the first sentence has the word No, no or not, and otherwise yes.

    So a text with neither yes nor no is scored as a yes; we also report it as unparsable.
    """
    sentence = text.strip().partition(".")[0]
    says_no = not {"No", "no", "not"}.isdisjoint(sentence.replace(",", "").split(" "))
    said = "no" if says_no else "yes"
    is_clear = says_no or re.search(r"\byes\b", sentence, re.IGNORECASE)
    return Verdict(said if is_clear else None, float(said == item.truth[0]))


def tally(answers: Sequence[Answer]) -> Iterator[Tally]:
    for answer in answers:
        verdict = judge(answer.item, answer.text)
        said_yes = verdict.parsed != "no"
        yield (
            answer.item,
            {
                "questions": 1,
                "right": verdict.score,
                "said_yes": said_yes,
                "true_yes": answer.item.truth == ("yes",),
                "right_yes": said_yes * verdict.score,
            },
        )


def metrics(counts: Figures) -> Figures:
    # Precision of a model that never says yes is 0, as in scikit-learn; an empty category has none.
    if_any = np.where(counts["questions"] > 0, 1, np.nan)
    return {
        "accuracy": percent(counts["right"], counts["questions"]),
        "precision": if_any * percent_or_zero(counts["right_yes"], counts["said_yes"]),
        "recall": percent(counts["right_yes"], counts["true_yes"]),
        "f1": if_any * percent_or_zero(2 * counts["right_yes"], counts["said_yes"] + counts["true_yes"]),
        "yes_share": percent(counts["said_yes"], counts["questions"]),
    }
