"""MME (Fu et al., 2023): two yes-or-no questions per picture, and a bonus for getting both right."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.files import hub_shards, read_table, visible_files
from vlmcd.evaluate.datasets.pictures import locate
from vlmcd.evaluate.datasets.records import IMAGE_NAMES, LABEL_NAMES
from vlmcd.evaluate.datasets.truths import judge_short_answer, yes_or_no
from vlmcd.evaluate.items import Answer, Item, checked_items
from vlmcd.evaluate.metrics.scoring import Figures, Tally, groups, percent
from vlmcd.files import read_text
from vlmcd.images import find_images, is_hidden

PERCEPTION = (
    "existence", "count", "position", "color", "posters", "celebrity", "scene", "landmark", "artwork", "OCR",
)  # fmt: skip
COGNITION = ("commonsense_reasoning", "numerical_calculation", "text_translation", "code_reasoning")

_COLUMNS = {"image": IMAGE_NAMES, "question": (), "answer": LABEL_NAMES, "category": ("task",)}
_TABLES = ("MME*.tsv", "*.parquet")
_QUESTIONS_FOLDER = "questions_answers_YN"
_INSTRUCTION = re.compile(r"\s*Please answer yes or no\.?$", re.IGNORECASE)  # the answer style adds its own


def read(data: Path, images: Path | None = None) -> list[Item]:
    """Read a folder of tasks, one task, or a table: VLMEvalKit's or the Hub's.

    A task has `ID.txt` beside `ID.jpg`, or `questions_answers_YN/ID.txt` and `images/ID.jpg`.
    """
    if not data.is_dir() or hub_shards(data) or visible_files(data, *_TABLES):
        return checked_items(list(_read_table(data, images)), data)
    data = data.resolve()
    folders = {file.parent for file in data.rglob("*.txt") if not is_hidden(file.relative_to(data))}
    tasks = {folder.parent if folder.name == _QUESTIONS_FOLDER else folder for folder in folders}
    return checked_items([item for task in sorted(tasks) for item in _read_task(task, images)], data)


def _read_table(data: Path, images: Path | None) -> Iterator[Item]:
    file, records = read_table(data, "MME", _TABLES, _COLUMNS)
    tasks = {name.lower(): name for name in PERCEPTION + COGNITION}
    ids = Counter(record.optional("question_id") for record in records)
    pairs = defaultdict(list)
    for record, (picture, source) in zip(records, locate(file, records, images), strict=True):
        shared_id = record.optional("question_id") if ids[record.optional("question_id")] > 1 else ""
        task = tasks.get(record.category(), record.category())
        pairs[task, record.optional("image_path") or shared_id or picture].append((record, source))
    for (task, name), pair in pairs.items():
        if len(pair) != 2:
            raise pair[0][0].fault(f"MME asks two questions about a picture, and this one has {len(pair)}")
        key = f"{task}/{name.removeprefix(f'{task}/')}"
        for number, (record, source) in enumerate(pair, 1):
            question = _INSTRUCTION.sub("", record.text("question"))
            truth = yes_or_no(record, "answer")
            yield Item(f"{key}/{number}", key, source, question, task, (truth,), group=key)


def _read_task(task: Path, images: Path | None) -> Iterator[Item]:
    is_split = (task / _QUESTIONS_FOLDER).is_dir()
    files = visible_files(task / _QUESTIONS_FOLDER if is_split else task, "*.txt")
    folder = task if images is None else images / task.name if (images / task.name).is_dir() else images
    pictures = {picture.stem: picture for picture in find_images(folder)}
    if not (is_split or task.name in PERCEPTION + COGNITION or any(file.stem in pictures for file in files)):
        return  # the download also holds the official scorer's own text files
    for file in files:
        if file.stem.lower() == "readme":
            continue
        key = f"{task.name}/{file.stem}"
        # Some tasks' pictures are a separate download: keep their questions, so that they are reported.
        source = pictures.get(file.stem, folder / f"{file.stem}.jpg")
        for number, (question, truth) in enumerate(_read_pair(file), 1):
            yield Item(f"{key}/{number}", key, source, question, task.name, (truth,), group=key)


def _read_pair(file: Path) -> list[tuple[str, str]]:
    pair = []
    for number, line in enumerate(read_text(file).split("\n"), 1):
        if line.strip():
            question, _, truth = (part.strip() for part in line.strip().rpartition("\t"))
            if not question or truth.lower() not in ("yes", "no"):
                raise VlmcdError(f"{file}, line {number}: expected a question, a tab, and Yes or No.")
            pair.append((_INSTRUCTION.sub("", question), truth.lower()))
    if len(pair) != 2:
        raise VlmcdError(f"{file} must hold two questions, not {len(pair)}.")
    return pair


def official_reading(text: str) -> str | None:
    """The official scorer looks for yes, and then for no, in the first four characters."""
    return next((word for word in ("yes", "no") if word in text.strip().lower()[:4]), None)


def tally(answers: Sequence[Answer]) -> Iterator[Tally]:
    for pair in groups(answers):
        verdicts = [judge_short_answer(answer.item, answer.text) for answer in pair]
        right = sum(verdict.score for verdict in verdicts)
        official_right = sum(official_reading(answer.text) in answer.item.truth for answer in pair)
        counts = {
            "pictures": 1,
            "questions": len(pair),
            "right": right,
            "both_right": right == 2,
            "official_right": official_right,
            "official_both_right": official_right == 2,
            "said_yes": sum(verdict.parsed == "yes" for verdict in verdicts),
        }
        yield pair[0].item, counts


def metrics(counts: Figures) -> Figures:
    accuracy = percent(counts["right"], counts["questions"])
    accuracy_plus = percent(counts["both_right"], counts["pictures"])
    official_accuracy = percent(counts["official_right"], counts["questions"])
    return {
        "score": accuracy + accuracy_plus,
        "accuracy": accuracy,
        "accuracy_plus": accuracy_plus,
        "yes_share": percent(counts["said_yes"], counts["questions"]),
        "official_score": official_accuracy + percent(counts["official_both_right"], counts["pictures"]),
    }


def sum_categories(tasks: Mapping[str, Figures]) -> Figures:
    """Adds up the tasks, each worth 200. A run with both perception and cognition tasks gets subtotals."""

    def added(names: Iterable[str], metric: str = "score") -> np.ndarray:
        return np.sum([tasks[name][metric] for name in names if name in tasks], axis=0)

    total = {"score": added(tasks), "official_score": added(tasks, "official_score")}
    if tasks.keys() & set(PERCEPTION) and tasks.keys() & set(COGNITION):
        total |= {"perception": added(PERCEPTION), "cognition": added(COGNITION)}
    return total
