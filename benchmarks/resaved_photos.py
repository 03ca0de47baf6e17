"""Does an adapter react to how a photo was saved? Compares its captions of three copies of each photo."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import typer
from PIL.Image import Image

import vlmcd
from benchmarks.resampling import Scores, interval
from vlmcd.images import find_images, load_image
from vlmcd.model import Model
from vlmcd.settings import Precision
from vlmcd.tasks.train.photos import resave

PUBLISHED = "As published"
COPIES: dict[str, Callable[[Image], Image]] = {
    PUBLISHED: lambda picture: picture,
    "Shrunk to 512 pixels, JPEG quality 85": partial(resave, longest_side=512, quality=85),
    "Enlarged to 1,280 pixels, JPEG quality 95": partial(resave, longest_side=1280, quality=95),
}
MARKDOWN = re.compile(r"[#*`]|^\s*(-|\d+\.) ", re.MULTILINE)
PHOTOS_PER_BATCH = 8


def measure(model: Model, photos: Sequence[Path], adapter: Path | None) -> list[list[Scores]]:
    """For each photo, a row for each of its copies."""
    pictures = [copy(load_image(photo)) for photo in photos for copy in COPIES.values()]
    captions = (case.captions["debiased"] for case in model.captions(pictures, "debiased", adapter=adapter))
    return [
        [
            {"copy": name, "words": one.words, "ended": one.ended, "text": one.text}
            for name, one in zip(COPIES, captions, strict=False)
        ]
        for _ in photos
    ]


def words(copy: str, rows: list[Scores]) -> int:
    return sum(row["words"] for row in rows if row["copy"] == copy)


def longer(copy: str, rows: list[Scores]) -> float:
    """How much longer this copy's captions are than those of the published photos, in percent."""
    return 100 * (words(copy, rows) / words(PUBLISHED, rows) - 1)


def print_table(by_photo: list[list[Scores]]) -> None:
    print(f"| {len(by_photo)} photos | Words | Longer by, % | Ended | With Markdown |\n|---|--:|--:|--:|--:|")
    for copy in COPIES:
        rows = [row for rows in by_photo for row in rows if row["copy"] == copy]
        change = "" if copy == PUBLISHED else interval(by_photo, partial(longer, copy))
        ended = sum(row["ended"] for row in rows)
        marked = sum(bool(MARKDOWN.search(row["text"])) for row in rows)
        print(f"| {copy} | {words(copy, rows) / len(rows):.1f} | {change} | {ended} | {marked} |")


def main(folder: Path, photos: int = 400, adapter: Path | None = None, precision: Precision = "auto") -> None:
    """Uses the folder's last photos by name, as training takes the first ones."""
    model = vlmcd.load(precision=precision)
    paths = find_images(folder)[-photos:]
    batches = (paths[start : start + PHOTOS_PER_BATCH] for start in range(0, len(paths), PHOTOS_PER_BATCH))
    print_table([rows for batch in batches for rows in measure(model, batch, adapter)])


if __name__ == "__main__":
    typer.run(main)
