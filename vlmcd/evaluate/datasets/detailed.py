"""Detailed-caption data sets as they are downloaded: DOCCI, DCI, FineCapEval and Urban-1k."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.captions import PROMPT
from vlmcd.evaluate.datasets.files import choose_file, json_document, visible_files
from vlmcd.evaluate.datasets.pictures import find_files
from vlmcd.evaluate.datasets.records import IMAGE_NAMES, read_records
from vlmcd.evaluate.items import Item, checked_items
from vlmcd.files import read_text


def read_docci(data: Path, images: Path | None = None) -> list[Item]:
    """DOCCI (Onoe et al., 2024): the test split of `docci_descriptions.jsonlines`."""
    file = choose_file(data, "DOCCI", "docci_descriptions*.json*")
    records = read_records(file, {"image": IMAGE_NAMES, "description": (), "split": ()})
    tests = [record for record in records if record.text("split") == "test"]
    if not tests:
        raise VlmcdError(f"{file.name} has no row of the test split, which is the one that is scored.")
    return _items(file, ((record.picture(), record.text("description")) for record in tests), images)


def read_finecapeval(data: Path, images: Path | None = None) -> list[Item]:
    """FineCapEval (Cho et al., 2022): `FineCapEval.csv` has a row for each caption, and a few are empty."""
    file = choose_file(data, "FineCapEval", "FineCapEval.csv", "data/FineCapEval.csv")
    records = read_records(file, {"image": IMAGE_NAMES, "caption": ()})
    in_repository = file.absolute().parent.parent / "datasets" / "FineCapEval"
    return _items(file, ((r.picture(), r.optional("caption")) for r in records), images, in_repository)


def read_dci(data: Path, images: Path | None = None) -> list[Item]:
    """DCI (Urbanek et al., 2024): all splits, with the summaries of the whole picture as references."""
    complete = _first_folder(data, "complete", "densely_captioned_images/complete", "../complete")
    if not complete:
        raise VlmcdError(f"{data} has no `complete` folder: give the folder that dci.tar.gz unpacks to.")
    files = visible_files(complete, "*.json")
    if (splits := complete.parent / "splits.json").is_file():
        with json_document(splits, "DCI splits") as document:
            files = [complete / name for names in document.values() for name in names]
    pairs = []
    for file in files:
        with json_document(file, "DCI") as document:
            summaries = document["summaries"]["base"]
            texts = [summaries] if isinstance(summaries, str) else summaries
            pairs += [(str(document["image"]), text.strip()) for text in texts]
    return _items(complete, pairs, images, complete.parent / "photos")


def read_urban1k(data: Path, images: Path | None = None) -> list[Item]:
    """Urban-1k (Zhang et al., 2024): `caption/N.txt` describes `image/N.jpg`."""
    captions = _first_folder(data, "caption", "Urban1k/caption", "../caption")
    if not captions:
        raise VlmcdError(f"{data} has no `caption` folder: give the folder that Urban1k.zip unpacks to.")
    pairs = [(f"{file.stem}.jpg", read_text(file).strip()) for file in visible_files(captions, "*.txt")]
    return _items(captions, pairs, images, captions.parent / "image")


def _first_folder(root: Path, *names: str) -> Path | None:
    return next(((root / name).resolve() for name in names if (root / name).is_dir()), None)


def _items(source: Path, pairs: Iterable[tuple[str, str]], images: Path | None, *usual: Path) -> list[Item]:
    """Makes one item for each picture, from pairs of a picture's name and a reference caption."""
    references = defaultdict(list)
    for name, text in pairs:
        if text:
            references[name].append(text)
    files = find_files(source, references, images, usual)
    items = [Item(n, *files[n], PROMPT, "all", tuple(texts)) for n, texts in sorted(references.items())]
    return checked_items(items, source)
