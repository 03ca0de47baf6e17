"""Makes yes/no questions of our own from labelled photos, by POPE's recipe (Li et al., 2023)."""

import json
import random
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import typer

from vlmcd.evaluate.datasets import captions
from vlmcd.evaluate.datasets.pope import SPLITS
from vlmcd.outputs import check_folder
from vlmcd.text.nouns import is_there
from vlmcd.text.vocabulary import Vocabulary

EACH = 3  # a photo gets this many questions about present objects, and as many about absent ones


def questions(labels: Mapping[str, frozenset[str]], photo: str, seed: int) -> Iterator[tuple[str, str, str]]:
    """Yields (split, object, truth). The splits differ only in how an absent object is picked."""
    draw = random.Random(f"{seed} {Path(photo).name}")
    present = draw.sample(sorted(labels[photo]), EACH)
    absent = [name for name in Vocabulary.default().classes if name not in labels[photo]]
    draw.shuffle(absent)  # which also breaks ties
    popular = Counter(name for objects in labels.values() for name in objects)
    for split in SPLITS:
        left = list(absent)
        for name in present:
            beside = Counter(other for objects in labels.values() if name in objects for other in objects)
            ranking = {"random": Counter[str](), "popular": popular, "adversarial": beside}[split]
            left.remove(picked := max(left, key=ranking.__getitem__))
            yield split, name, "yes"
            yield split, picked, "no"


def main(
    labels: Path,
    out: Path,
    photos: int | None = typer.Option(None, help="How many, drawn at random."),
    skip: list[str] = typer.Option([], help="Leave out photos whose path in LABELS has this text."),  # noqa: B008
    seed: int = 0,
) -> None:
    """LABELS has rows of image, captions and objects. `vlmcd eval pope OUT` asks the questions."""
    check_folder(out, "ours_pope_random.jsonl")
    items = [item for item in captions.read(labels) if item.objects]
    objects = {str(item.source): item.objects or frozenset() for item in items}
    usable = sorted(
        str(item.source)
        for item in items
        if len(item.objects or ()) >= EACH and not any(text in item.picture for text in skip)
    )
    chosen = random.Random(seed).sample(usable, len(usable))[:photos]
    rows: dict[str, list[str]] = {split: [] for split in SPLITS}
    for photo in chosen:
        for split, name, truth in questions(objects, photo, seed):
            row = {"image": str(Path(photo).resolve()), "text": is_there(name), "label": truth}
            rows[split].append(
                json.dumps({"question_id": len(rows[split]) + 1, **row, "category": f"ours-{split}"})
            )
    out.mkdir(parents=True, exist_ok=True)
    for split, lines in rows.items():
        (out / f"ours_pope_{split}.jsonl").write_text("".join(f"{line}\n" for line in lines))
    print(f"{2 * EACH * len(chosen):,} questions a split, on {len(chosen):,} of {len(usable):,} photos.")


if __name__ == "__main__":
    typer.run(main)
