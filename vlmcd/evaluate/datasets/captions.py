"""Captions against people's captions and the picture's objects: COCO's own files, or a JSON Lines file."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from vlmcd.evaluate.datasets.files import choose_file, json_document, picture_folder
from vlmcd.evaluate.datasets.records import IMAGE_NAMES, Record, read_records
from vlmcd.evaluate.items import Answer, Item, checked
from vlmcd.evaluate.metrics.chair import chair_counts
from vlmcd.evaluate.metrics.scoring import Figures, Tally, percent, percent_or_zero
from vlmcd.evaluate.metrics.text_metrics import (
    Cider,
    bleu,
    bleu_counts,
    repetition_counts,
    tokenize,
    unigram_counts,
)
from vlmcd.text.judging import Verdict
from vlmcd.text.vocabulary import Vocabulary

PROMPT = "(caption)"  # only a label: the run's own prompt is what the model gets


def read(data: Path, images: Path | None = None, vocabulary: Vocabulary | None = None) -> list[Item]:
    """Read COCO's `captions_*.json`, or rows of `image`, `captions` and perhaps `objects`, or a folder."""
    file = choose_file(data, "captions", "*.jsonl", "captions_*.json", "annotations/captions_*.json")
    reader = _read_coco if file.match("captions_*.json") else _read_rows
    return checked(reader(file, images, vocabulary or Vocabulary.default()), data)


def read_written_captions(file: Path, vocabulary: Vocabulary | None = None) -> list[Answer]:
    """Read rows of `image`, `caption` and `objects`: captions that some model has already written."""
    answers = []
    columns = {"image": (*IMAGE_NAMES, "image_id"), "caption": (), "objects": ()}
    for number, record in enumerate(read_records(file, columns), 1):
        for name in ("caption", "objects"):
            if record.values[name] is None:
                raise record.fault(f"`{name}` has no value")
        name, objects = record.picture(), _objects(record, vocabulary or Vocabulary.default())
        item = Item(str(number), name, file.parent / name, PROMPT, "all", (), objects=objects)
        answers.append(Answer(item, record.optional("caption")))
    return answers


def _read_rows(file: Path, images: Path | None, vocabulary: Vocabulary) -> list[Item]:
    records = read_records(file, {"image": IMAGE_NAMES, "captions": ("references", "caption")})
    folder = picture_folder(file, {record.picture() for record in records}, images)
    items = []
    for record in records:
        if not (references := record.texts("captions")):
            raise record.fault("`captions` is empty")
        name, objects = record.picture(), _objects(record, vocabulary)
        items.append(Item(name, name, folder / name, PROMPT, "all", references, objects=objects))
    return items


def _objects(record: Record, vocabulary: Vocabulary) -> frozenset[str] | None:
    if record.values.get("objects") is None:
        return None
    # A table holds the list in one cell, perhaps with brackets and quotes.
    names = [name.strip(" []'\"") for text in record.texts("objects") for name in re.split("[,;|]", text)]
    objects = set()
    for name in filter(None, names):
        if not (known := vocabulary.class_of(name)):
            raise record.fault(f"{name!r} is not one of the vocabulary's object classes")
        objects.add(known)
    return frozenset(objects)


def _read_coco(file: Path, images: Path | None, vocabulary: Vocabulary) -> list[Item]:
    with json_document(file, "COCO captions") as document:
        names = {picture["id"]: str(picture["file_name"]) for picture in document["images"]}
        references = defaultdict(list)
        for row in document["annotations"]:
            references[names[row["image_id"]]].append(row["caption"].strip())
    instances_file = file.with_name(file.name.replace("captions_", "instances_", 1))
    labels = _read_instances(instances_file) if instances_file.exists() else {}
    folder = picture_folder(file, references, images)
    items = []
    for name, texts in sorted(references.items()):
        # For CHAIR, an object is there if it is outlined, or if a person's caption names it.
        named = {mention.object for text in texts for mention in vocabulary.mentions(text)}
        objects = None
        if name in labels:
            objects = frozenset(named.union(filter(None, map(vocabulary.class_of, labels[name]))))
        items.append(Item(name, name, folder / name, PROMPT, "all", tuple(texts), objects=objects))
    return items


def _read_instances(file: Path) -> dict[str, set[str]]:
    with json_document(file, "COCO instances") as document:
        classes = {category["id"]: str(category["name"]) for category in document["categories"]}
        labels = defaultdict(set)
        for row in document["annotations"]:
            labels[row["image_id"]].add(classes[row["category_id"]])
        return {picture["file_name"]: labels[picture["id"]] for picture in document["images"]}


def judge(item: Item, text: str, vocabulary: Vocabulary | None = None) -> Verdict:
    """A caption scores 1 unless it is empty or names an object that is known not to be there."""
    if not text.strip():
        return Verdict(None, 0.0)
    is_false = item.objects is not None and chair_counts(text, item.objects, vocabulary).false_captions
    return Verdict(text.strip(), float(not is_false))


def tally(answers: Sequence[Answer], vocabulary: Vocabulary | None = None) -> Iterator[Tally]:
    references = {answer.item.picture: [tokenize(text) for text in answer.item.truth] for answer in answers}
    cider = Cider(references.values())  # its word weights stay those of the whole set under resampling
    for answer in answers:
        item, tokens = answer.item, tokenize(answer.text)
        counts: dict[str, float] = {
            "texts": 1,
            "words": len(answer.text.split()),
            **repetition_counts(tokens),
        }
        if item.objects is not None:
            counts |= chair_counts(answer.text, item.objects, vocabulary)._asdict()
        if wanted := references[item.picture]:
            counts |= bleu_counts(tokens, wanted) | unigram_counts(tokens, wanted)
            counts["cider"] = cider.score(tokens, wanted)
        yield item, counts


def metrics(counts: Figures) -> Figures:
    figures: Figures = {}
    if "objects" in counts:
        figures |= {
            "chair_s": percent(counts["false_captions"], counts["captions"]),
            "chair_i": percent_or_zero(counts["false_mentions"], counts["mentions"]),
            "recall": percent_or_zero(counts["named_objects"], counts["objects"]),
        }
    if "cider" in counts:
        figures |= {
            "unigram_recall": percent(counts["recalled_words"], counts["reference_words"]),
            "bleu_1": bleu(counts, 1),
            "bleu_4": bleu(counts, 4),
            "cider": percent(counts["cider"], counts["texts"]),
        }
    return figures | {
        "words": counts["words"] / np.maximum(counts["texts"], 1),
        "repeated_3grams": percent_or_zero(counts["repeated_trigrams"], counts["trigrams"]),
    }
