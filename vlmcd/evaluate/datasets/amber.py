"""AMBER (Wang et al., 2023): yes/no questions on objects, attributes and relations, and a captioning task."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import cast

import numpy as np

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.files import json_document
from vlmcd.evaluate.datasets.pictures import locate
from vlmcd.evaluate.datasets.records import IMAGE_NAMES, read_records
from vlmcd.evaluate.datasets.truths import judge_short_answer
from vlmcd.evaluate.items import Answer, Item, checked_items
from vlmcd.evaluate.metrics import english
from vlmcd.evaluate.metrics.amber import AmberCounts, ObjectWords
from vlmcd.evaluate.metrics.binary import binary_metrics, without_prefix
from vlmcd.evaluate.metrics.scoring import Figures, Tally, percent, percent_or_zero
from vlmcd.files import read_text
from vlmcd.text.judging import Verdict

PROMPT = "Describe this image."
ATTRIBUTES = ("state", "number", "action")

_ANNOTATIONS = "annotations.json"
_CATEGORIES = {
    "generative": "all",
    "discriminative-hallucination": "existence",
    **{f"discriminative-attribute-{name}": name for name in ATTRIBUTES},
}


@dataclass(frozen=True, slots=True, kw_only=True)
class AmberPicture(Item):
    """A picture to describe. `truth` holds its objects, and `options` plausible but absent ones."""

    words: ObjectWords = field(repr=False, compare=False)

    @property
    def references(self) -> tuple[str, ...]:
        return ()


def read_questions(data: Path, images: Path | None = None) -> list[Item]:
    """Read the authors' repository, its `data` folder, or one of its query files."""
    return _read(data, images, "amber-generative", lambda item: item.category != "all")


def read_generative(data: Path, images: Path | None = None) -> list[Item]:
    items = _read(data, images, "amber", lambda item: item.category == "all")
    folder = _data_folder(data)
    with json_document(folder / "relation.json", "valid AMBER") as document:
        related = {name: tuple(others) for name, others in document.items()}
    words = ObjectWords(related, frozenset(read_text(folder / "safe_words.txt").split()), english.similarity)
    english.english()  # Load both now, so that missing data is reported before the run and not after it.
    english.similarity("cat", "dog")
    return [
        AmberPicture(**{f.name: getattr(item, f.name) for f in fields(item)}, words=words) for item in items
    ]


def _data_folder(data: Path) -> Path:
    places = [data / "data", data, *data.resolve().parents[:2]]
    if data.exists() and (folder := next((p for p in places if (p / _ANNOTATIONS).is_file()), None)):
        return folder.resolve()
    raise VlmcdError(f"There is no {_ANNOTATIONS} at {data}: give the folder of AMBER's repository.")


def _read(data: Path, images: Path | None, other_part: str, in_part: Callable[[Item], bool]) -> list[Item]:
    folder = _data_folder(data)
    file = data if data.is_file() and data.name != _ANNOTATIONS else folder / "query" / "query_all.json"
    records = read_records(file, {"id": (), "image": IMAGE_NAMES, "query": ()})
    pictures = locate(folder / _ANNOTATIONS, records, images, [folder / "image", folder.parent / "image"])
    items = []
    with json_document(folder / _ANNOTATIONS, "valid AMBER") as document:
        annotations = {str(entry["id"]): entry for entry in document}
        for record, picture in zip(records, pictures, strict=True):
            facts = annotations[record.text("id")]
            category = _CATEGORIES.get(facts["type"], "relation")  # the file has two names for relations
            truth = tuple(facts["truth"]) if category == "all" else (facts["truth"].lower(),)
            item = Item(record.text("id"), *picture, record.text("query"), category, truth)
            items.append(replace(item, options=tuple(facts.get("hallu", ()))))
    if not any(map(in_part, items)):
        raise VlmcdError(f"{file.name} holds only AMBER's other part: run it as the benchmark {other_part}.")
    return checked_items(list(filter(in_part, items)), data)


def tally_questions(answers: Sequence[Answer]) -> Iterator[Tally]:
    for item, text, *_ in answers:
        verdict = judge_short_answer(item, text)
        counts = {
            "questions": 1,
            "right": verdict.score,
            "said_yes": verdict.parsed == "yes",
            "said_no": verdict.parsed == "no",
            "true_no": item.truth == ("no",),
            "right_no": verdict.score * (verdict.parsed == "no"),
        }
        yield item, counts | {f"attribute_{n}": c * (item.category in ATTRIBUTES) for n, c in counts.items()}


def question_metrics(counts: Figures) -> Figures:
    """AMBER takes "no" as the positive class, where POPE takes "yes". Attributes are also scored apart."""
    names = {"accuracy": "accuracy", "precision": "no_precision", "recall": "no_recall", "f1": "f1"}
    figures = {
        prefix + names[name]: value
        for prefix in ("", "attribute_")
        for name, value in binary_metrics(without_prefix(counts, prefix), "no").items()
    }
    return figures | {"yes_share": percent(counts["said_yes"], counts["questions"])}


def _caption_counts(item: Item, text: str) -> AmberCounts:
    return cast(AmberPicture, item).words.count(english.english().nouns(text), item.truth, item.options)


def judge_caption(item: Item, text: str) -> Verdict:
    """A caption scores 1 unless it is empty or names an object that is not there."""
    if not text.strip():
        return Verdict(None, 0.0)
    return Verdict(text.strip(), float(not _caption_counts(item, text).false_mentions))


def tally_captions(answers: Sequence[Answer]) -> Iterator[Tally]:
    for answer in answers:
        counts = _caption_counts(answer.item, answer.text)
        whole = {"texts": 1, "false_texts": counts.false_mentions > 0, "words": len(answer.text.split())}
        yield answer.item, counts._asdict() | whole


def caption_metrics(counts: Figures) -> Figures:
    return {
        "chair": percent_or_zero(counts["false_mentions"], counts["mentions"]),
        "cover": percent_or_zero(counts["named_present"], counts["present"]),
        "hal": percent(counts["false_texts"], counts["texts"]),
        "cog": percent_or_zero(counts["named_tempting"], counts["tempting"]),
        "words": counts["words"] / np.maximum(counts["texts"], 1),
    }
