"""POPE (Li et al., 2023): is this object in the picture?"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.files import hub_shards, visible_files
from vlmcd.evaluate.datasets.pictures import Located, NoPictures, locate
from vlmcd.evaluate.datasets.records import (
    IMAGE_NAMES,
    LABEL_NAMES,
    TABLE_PATTERNS,
    Exclusive,
    TableRow,
    read_records,
)
from vlmcd.evaluate.datasets.truths import yes_or_no
from vlmcd.evaluate.items import Answer, Item, checked_items
from vlmcd.evaluate.metrics.binary import binary_metrics, without_prefix
from vlmcd.evaluate.metrics.scoring import Figures, Tally, percent
from vlmcd.text.judging import Verdict
from vlmcd.text.yes_no import read_yes_no

SPLITS = ("random", "popular", "adversarial")

_COLUMNS = {"image": IMAGE_NAMES, "text": Exclusive(("question", "prompt", "query")), "label": LABEL_NAMES}
_SPLIT_FILE = re.compile(rf".*pope.*({'|'.join(SPLITS)})", re.IGNORECASE)  # excludes files of answers


def read(data: Path, images: Path | None = None) -> list[Item]:
    """Read one file, a folder of them, or a repository that has them. Each split is a category."""
    items: list[Item] = []
    faults = []
    for file, split in (files := _files(data)).items():
        records = read_records(file, _COLUMNS)
        above = [folder for folder in file.parents[:4] if folder.is_relative_to(data.parent)]
        try:
            pictures = locate(file, records, images, above)
        except NoPictures as fault:  # GQA's pictures are a separate download, so the run skips those missing
            faults.append(fault)
            pictures = [(r.picture(), (images or file.parent) / r.picture()) for r in records]
        items += _items(records, pictures, split)
    if faults and len(faults) == len(files):
        raise faults[0]
    return checked_items(items, data)


def read_questions(data: Path) -> list[Item]:
    """Reads the questions without looking for their pictures."""
    items: list[Item] = []
    for file, split in _files(data).items():
        records = read_records(file, _COLUMNS)
        items += _items(records, [("", file)] * len(records), split)
    return checked_items(items, data)


def _files(data: Path) -> dict[Path, str]:
    """Maps each question file to its split, which applies to rows that name no split of their own."""
    if shards := hub_shards(data):
        return {file: _split_name(file) for file in shards}
    files = [data]
    if data.is_dir():
        own = visible_files(data, *TABLE_PATTERNS)
        below = visible_files(data, "**/*.json", "**/*.jsonl")
        files = (
            [file for file in own if "pope" in file.name.lower() and "answer" not in file.name.lower()]
            or [file for file in below if _SPLIT_FILE.fullmatch(file.stem)]
            or own
        )
    # The COCO, A-OKVQA and GQA versions may lie side by side.
    for name in (_split_name, lambda file: file.stem):
        if len(set(names := [name(file) for file in files])) == len(files):
            return dict(zip(files, names, strict=True))
    twice = max(names, key=names.count)
    raise VlmcdError(f"{data} has several files called {twice}: give the folder or file to use.")


def _split_name(file: Path) -> str:
    return next((name for name in SPLITS if name in file.stem.lower()), file.stem)


def splits_of(record: TableRow) -> list[str]:
    """VLMEvalKit lists a question once, with all the splits that ask it."""
    for column in ("category", "split", "type", "subset", "pope_type"):
        names = re.findall(r"[\w-]+", str(record.values.get(column) or "").lower())
        if names and all(name.endswith(SPLITS) for name in names):
            return list(dict.fromkeys(names))
    return []


def _items(records: Sequence[TableRow], pictures: Sequence[Located], file_split: str) -> Iterator[Item]:
    for number, (record, picture) in enumerate(zip(records, pictures, strict=True), 1):
        key = record.optional("question_id") or record.optional("index") or number
        splits = [file_split if file_split.endswith(name) else name for name in splits_of(record)]
        for split in splits or [file_split]:
            yield Item(f"{split}/{key}", *picture, record.text("text"), split, (yes_or_no(record, "label"),))


def judge(item: Item, text: str) -> Verdict:
    """An unreadable answer is scored as a yes, because POPE counts everything but a no as a yes."""
    said = read_yes_no(text)
    return Verdict(said, float((said or "yes") in item.truth))


def official_reading(text: str) -> str:
    """The official scorer: no if the first sentence has the bare word No, no or not, and otherwise yes."""
    words = text.strip().partition(".")[0].replace(",", "").split(" ")
    return "yes" if {"No", "no", "not"}.isdisjoint(words) else "no"


def tally(answers: Sequence[Answer]) -> Iterator[Tally]:
    for item, text, *_ in answers:
        is_yes = item.truth == ("yes",)
        counts = {"questions": 1, "true_yes": is_yes}
        for rule, said in (("", read_yes_no(text)), ("official_", official_reading(text))):
            said_yes = said != "no"
            counts[f"{rule}right"] = said_yes == is_yes
            counts[f"{rule}said_yes"] = said_yes
            counts[f"{rule}right_yes"] = said_yes and is_yes
        yield item, counts


def metrics(counts: Figures) -> Figures:
    ours = binary_metrics(counts, "yes")
    official = binary_metrics(counts | without_prefix(counts, "official_"), "yes")
    return ours | {
        "yes_share": percent(counts["said_yes"], counts["questions"]),
        "official_accuracy": official["accuracy"],
        "official_f1": official["f1"],
    }
