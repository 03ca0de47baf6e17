"""POPE (Li et al., 2023): is this object in the picture?"""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.files import hub_shards, visible_files
from vlmcd.evaluate.datasets.pictures import NoPictures, locate
from vlmcd.evaluate.datasets.records import IMAGE_NAMES, TABLE_PATTERNS, TRUTH_NAMES, TableRow, read_records
from vlmcd.evaluate.datasets.truths import yes_or_no
from vlmcd.evaluate.items import Answer, Embedded, Item, checked
from vlmcd.evaluate.metrics.scoring import Figures, Tally, percent, percent_or_zero
from vlmcd.text.judging import Verdict

SPLITS = ("random", "popular", "adversarial")

_COLUMNS = {"image": IMAGE_NAMES, "text": ("question", "prompt", "query"), "label": ("answer", *TRUTH_NAMES)}
_SPLIT_FILE = re.compile(rf".*pope.*({'|'.join(SPLITS)})", re.IGNORECASE)  # and not answers to it


def read(data: Path, images: Path | None = None) -> list[Item]:
    """Read one file, a folder of them, or a repository that has them. Each split is a category."""
    items, faults = list[Item](), []
    for file, split in (files := _files(data)).items():
        records = read_records(file, _COLUMNS)
        above = [folder for folder in file.parents[:4] if folder.is_relative_to(data.parent)]
        try:
            pictures = locate(file, records, images, above)
        except NoPictures as fault:  # GQA's pictures are a download of their own: a run lists what it lacks
            faults.append(fault)
            pictures = [(r.picture(), (images or file.parent) / r.picture()) for r in records]
        items += _items(records, pictures, split)
    if faults and len(faults) == len(files):
        raise faults[0]
    return checked(items, data)


def read_questions(data: Path) -> list[Item]:
    """`read`, for when no picture is needed."""
    items: list[Item] = []
    for file, split in _files(data).items():
        records = read_records(file, _COLUMNS)
        items += _items(records, [("", file)] * len(records), split)
    return checked(items, data)


def _files(data: Path) -> dict[Path, str]:
    """Each file, with the split of those of its rows that name none."""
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


def _items(
    records: Sequence[TableRow], pictures: Sequence[tuple[str, Path | Embedded]], file_split: str
) -> Iterator[Item]:
    for number, (record, picture) in enumerate(zip(records, pictures, strict=True), 1):
        key = record.optional("question_id") or record.optional("index") or number
        splits = [file_split if file_split.endswith(name) else name for name in splits_of(record)]
        for split in splits or [file_split]:
            yield Item(f"{split}/{key}", *picture, record.text("text"), split, (yes_or_no(record, "label"),))


def judge(item: Item, text: str) -> Verdict:
    """The official rule: no if the first sentence has the word No, no or not, and otherwise yes.

    So a text with neither yes nor no is scored as a yes; we also report it as unparsable.
    """
    return _verdict(text, item.truth[0])


@functools.lru_cache(maxsize=10_000)
def _verdict(text: str, truth: str) -> Verdict:
    sentence = text.strip().partition(".")[0]
    says_no = not {"No", "no", "not"}.isdisjoint(sentence.replace(",", "").split(" "))
    said = "no" if says_no else "yes"
    is_clear = says_no or re.search(r"\byes\b", sentence, re.IGNORECASE)
    return Verdict(said if is_clear else None, float(said == truth))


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
