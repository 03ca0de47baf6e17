"""VQAv2 (Goyal et al., 2017): short answers, scored against ten people's."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.files import choose_file, hub_shards, json_document, read_table, visible_files
from vlmcd.evaluate.datasets.pictures import find_folder, locate
from vlmcd.evaluate.items import Answer, Item, checked_items
from vlmcd.evaluate.metrics.scoring import Figures, Tally, percent
from vlmcd.text.judging import Verdict
from vlmcd.text.normalising import ARTICLES, NUMBER_WORDS
from vlmcd.text.yes_no import read_yes_no

_PUNCTUATION = ';/[]"{}()=+\\_-><@`,?!'
# Words that get their apostrophe back. Those that are also words without it (well, were, its) do not.
_CONTRACTIONS = {
    "n't": "ai are ca could did does do had has have is might must need ought sha should was were wo would",
    "'ve": "could might must not should they we what where who would you",
    "'d": "he how it someone something there they where who you",
    "'ll": "how it somebody someone something they what who why you",
    "'s": "he how somebody someone that there what when where who why",
    "'re": "there they what why you",
    "'clock": "o",
    "'am": "ma",
    "'all": "y",
}
_APOSTROPHES = {
    (stem + ending).replace("'", ""): stem + ending
    for ending, stems in _CONTRACTIONS.items()
    for stem in stems.split()
}


def read(data: Path, images: Path | None = None) -> list[Item]:
    """Read the questions file and the annotations file beside it; `data` is either, or their folder."""
    if data.suffix == ".parquet" or hub_shards(data):
        return checked_items(_read_parquet(data, images), data)
    given = choose_file(data, "VQA questions", "*questions.json")
    questions_file, annotations_file = _sibling(given, "questions"), _sibling(given, "annotations")
    with json_document(annotations_file, "VQA annotations") as document:
        types = {row["question_id"]: str(row["answer_type"]) for row in document["annotations"]}
        truths = {
            row["question_id"]: tuple(str(each["answer"]) for each in row["answers"])
            for row in document["annotations"]
        }
    with json_document(questions_file, "VQA questions") as document:
        rows = document["questions"]
        names = [f"COCO_{document['data_subtype']}_{row['image_id']:012d}.jpg" for row in rows]
        if unanswered := [row["question_id"] for row in rows if row["question_id"] not in truths]:
            raise VlmcdError(f"{annotations_file.name} has no answers to question {unanswered[0]}.")
        folder, _ = find_folder(questions_file, set(names), images)
        items = []
        for row, name in zip(rows, names, strict=True):
            key = row["question_id"]
            items.append(
                Item(str(key), name, folder / name, row["question"].strip(), types[key], truths[key])
            )
    return checked_items(items, data)


def _read_parquet(data: Path, images: Path | None) -> list[Item]:
    columns = dict.fromkeys(("question_id", "image", "question", "answer_type", "answers"), ())
    file, records = read_table(data, "VQAv2", (), columns)
    items = []
    for record, picture in zip(records, locate(file, records, images), strict=True):
        if not (truth := record.texts("answers")):
            raise record.fault("there are no answers; only VQAv2's validation split has them")
        question = record.text("question")
        category = record.text("answer_type")
        items.append(Item(record.text("question_id"), *picture, question, category, truth))
    return items


def _sibling(given: Path, kind: str) -> Path:
    if given.stem.endswith(kind):
        return given
    split = re.search(r"(train|val|test)[-\w]*?\d{4}", given.name)
    pattern = f"*{split[0]}*{kind}.json" if split else f"*{kind}.json"
    found = visible_files(given.parent, pattern)
    if len(found) != 1:
        raise VlmcdError(f"VQAv2 needs exactly one {kind} file ({pattern}) beside {given}.")
    return found[0]


@functools.lru_cache(maxsize=100_000)
def normalise(answer: str) -> str:
    """The official normalisation: punctuation, case, number words, articles and apostrophes."""
    original = text = " ".join(answer.split())
    has_thousands = re.search(r"\d,\d", original)
    for mark in _PUNCTUATION:
        joins = has_thousands or f"{mark} " in original or f" {mark}" in original
        text = text.replace(mark, "" if joins else " ")
    words = (NUMBER_WORDS.get(word, word) for word in re.sub(r"\.(?!\d)", "", text).lower().split())
    return " ".join(_APOSTROPHES.get(word, word) for word in words if word not in ARTICLES)


def judge(item: Item, text: str) -> Verdict:
    """The official score, except that a yes or no is also understood in a sentence or in Markdown."""
    said = read_yes_no(text, item.prompt) if item.category == "yes/no" else None
    return official_verdict(item, said or text)


def official_verdict(item: Item, text: str) -> Verdict:
    """min(1, agreeing people / 3), averaged over the ways to leave one person out.

    Both sides are always normalised. One release of the official script skips that when all ten people
    agree, which would mark "Yes." wrong.
    """
    said = normalise(text)
    agrees = [normalise(truth) == said for truth in item.truth]
    thirds = sum(min(3, sum(agrees) - left_out) for left_out in agrees)
    return Verdict(said or None, thirds / (3 * max(1, len(agrees))))


def tally(answers: Sequence[Answer]) -> Iterator[Tally]:
    for item, text, *_ in answers:
        official = official_verdict(item, text).score
        yield item, {"questions": 1, "right": judge(item, text).score, "official_right": official}


def metrics(counts: Figures) -> Figures:
    return {
        "accuracy": percent(counts["right"], counts["questions"]),
        "official_accuracy": percent(counts["official_right"], counts["questions"]),
    }
