"""Scores captions against reference captions and labelled objects, from COCO's files or from a table."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.files import choose_file, json_document, read_table, visible_files
from vlmcd.evaluate.datasets.pictures import find_folder, locate
from vlmcd.evaluate.datasets.records import IMAGE_NAMES, TABLE_PATTERNS, TRUTH_NAMES, Exclusive, TableRow
from vlmcd.evaluate.items import Answer, Item, checked_items
from vlmcd.evaluate.metrics import text_metrics
from vlmcd.evaluate.metrics.chair import chair_counts, chair_metrics
from vlmcd.evaluate.metrics.scoring import Figures, Tally, percent, percent_or_zero
from vlmcd.evaluate.metrics.text_metrics import Cider, bleu, tokenize
from vlmcd.text.judging import Verdict
from vlmcd.text.vocabulary import Vocabulary

PROMPT = "(caption)"  # a label for tables; the model gets the run's prompt instead
OBJECT_NAMES = Exclusive(("gt_objects", "mscoco_gt_words", "labels"))
_CAPTION_NAMES = ("references", "caption", "reference", "sentences", "gt_caption")
_REFERENCE_NAMES = Exclusive((*_CAPTION_NAMES, *TRUTH_NAMES, "caption_1", "reference_1", "answer", "text"))
_PATTERNS = ("*.jsonl", "captions_*.json", "annotations/captions_*.json")


def read(data: Path, images: Path | None = None, vocabulary: Vocabulary | None = None) -> list[Item]:
    """Read COCO's `captions_*.json`, or rows of `image`, `captions` and perhaps `objects`, or a folder."""
    vocabulary = vocabulary or Vocabulary.default()
    if not (file := coco_file(data)):
        return checked_items(_read_rows(data, images, vocabulary), data)
    references, objects = _read_coco(file, vocabulary)
    folder, _ = find_folder(file, references, images)
    items = [
        Item(name, name, folder / name, PROMPT, "all", tuple(texts), objects=objects.get(name))
        for name, texts in sorted(references.items())
    ]
    return checked_items(items, data)


def coco_file(data: Path) -> Path | None:
    """Finds COCO's captions file, given that file, the instances file beside it, or their folder."""
    if data.is_dir():
        return choose_file(data, "captions", *_PATTERNS[1:]) if visible_files(data, *_PATTERNS[1:]) else None
    file = data.with_name(re.sub("^instances_", "captions_", data.name))
    return file if file.match(_PATTERNS[1]) else None


def read_objects(truth: Path, vocabulary: Vocabulary) -> dict[str, frozenset[str]]:
    """Each picture's objects by `picture_id`, from COCO's annotations or a table of `image` and `objects`."""
    if not (file := coco_file(truth)):
        _, records = read_table(truth, "objects", _PATTERNS, {"image": IMAGE_NAMES, "objects": OBJECT_NAMES})
        listed = ((picture_id(record.picture()), objects_of(record, vocabulary)) for record in records)
        by_id: dict[str, frozenset[str]] = {}
        for key, known in listed:
            if known is not None and by_id.setdefault(key, known) != known:
                raise VlmcdError(f"{truth.name} has two pictures called {key}, with different objects.")
        return by_id
    if not (objects := _read_coco(file, vocabulary)[1]):
        raise VlmcdError(
            f"CHAIR also needs {file.name.replace('captions_', 'instances_')} beside {file.name}."
        )
    return {picture_id(name): known for name, known in objects.items()}


def picture_id(name: str) -> str:
    """Reduces a COCO picture's file name, of any year and in any folder, to its number."""
    return re.sub(r"^(coco_[a-z]+\d{4}_)?0*(?=\d+$)", "", PurePosixPath(name).stem.lower())


def _read_rows(data: Path, images: Path | None, vocabulary: Vocabulary) -> list[Item]:
    """A picture may have a row for each of its captions, or a column for each."""
    patterns = _PATTERNS[:1] if data.is_dir() and visible_files(data, _PATTERNS[0]) else TABLE_PATTERNS
    columns = {"image": IMAGE_NAMES, "captions": _REFERENCE_NAMES}
    file, records = read_table(data, "captions", patterns, columns, {"objects": OBJECT_NAMES})
    items: dict[str, Item] = {}
    for record, (name, source) in zip(records, locate(file, records, images), strict=True):
        further = [column for column in record.values if re.fullmatch(r"(caption|reference)_?\d+", column)]
        references = [text for column in ("captions", *further) for text in record.texts(column)]
        if record.listed("captions") is None:
            references = [part.strip() for text in references for part in text.split("|") if part.strip()]
        if not references:
            raise record.fault("`captions` is empty")
        objects = objects_of(record, vocabulary)
        if earlier := items.get(name):
            references = [*earlier.truth, *references]
            objects = earlier.objects if objects is None else objects | (earlier.objects or frozenset())
        items[name] = Item(name, name, source, PROMPT, "all", tuple(references), objects=objects)
    return list(items.values())


def objects_of(record: TableRow, vocabulary: Vocabulary, column: str = "objects") -> frozenset[str] | None:
    """The row's object classes. An empty cell means unknown and gives None; an empty list means none."""
    if record.listed(column) is None and not record.optional(column):
        return None
    names = [name.strip(" {}'\"") for text in record.texts(column) for name in re.split("[,;|\n]", text)]
    objects = set()
    for name in filter(None, names):
        if not (known := vocabulary.class_of(name)):
            raise record.fault(f"{name[:40]!r} is not one of the vocabulary's object classes")
        objects.add(known)
    return frozenset(objects)


def _read_coco(file: Path, vocabulary: Vocabulary) -> tuple[dict[str, list[str]], dict[str, frozenset[str]]]:
    """Captions and objects, by file name. As in CHAIR, an object counts if it is labelled or in a caption."""
    with json_document(file, "COCO captions") as document:
        names = {picture["id"]: str(picture["file_name"]) for picture in document["images"]}
        references = defaultdict(list)
        for row in document["annotations"]:
            references[names[row["image_id"]]].append(row["caption"].strip())
    instances_file = file.with_name(file.name.replace("captions_", "instances_", 1))
    objects = {}
    for name, labels in (_read_instances(instances_file) if instances_file.exists() else {}).items():
        named = {mention.object for text in references.get(name, ()) for mention in vocabulary.mentions(text)}
        objects[name] = frozenset(named.union(filter(None, map(vocabulary.class_of, labels))))
    return references, objects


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
    cider = Cider(references.values())  # every resample uses the n-gram weights of the whole set
    for item, text, *_ in answers:
        tokens = tokenize(text)
        counts: dict[str, float] = {"texts": 1, "words": len(text.split())}
        counts |= text_metrics.repetition_counts(tokens)
        if item.objects is not None:
            counts |= chair_counts(text, item.objects, vocabulary)._asdict()
        if wanted := references[item.picture]:
            counts |= text_metrics.bleu_counts(tokens, wanted) | text_metrics.unigram_counts(tokens, wanted)
            counts["cider"] = cider.score(tokens, wanted)
        yield item, counts


def metrics(counts: Figures) -> Figures:
    figures: Figures = {}
    if "objects" in counts:
        figures |= chair_metrics(counts)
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
