"""Times vlmcd and the plain transformers baseline in turn, and prints a Markdown table."""

from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import torch
import typer

from benchmarks import sides
from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.images import find_images
from vlmcd.settings import DEFAULT_MODEL, with_style

# In this order: a follow-up needs the photo that came before it.
CPU = {
    "first_card": "First card, against one forward pass",
    "new_photo": "New photo: eight cards and both answers",
    "follow_up": "Another yes/no question on it",
    "token": "A contrasted token, against a plain `generate` token",
    "captions": "Base, blocked and debiased captions",
}
GPU = {
    "long_answer": "VSCoDe, 64 tokens",
    "against_generate": "The same, against plain `generate` with no contrast",
}


def spread(seconds: list[float]) -> str:
    return f"{median(seconds):.3g} ({min(seconds):.3g} to {max(seconds):.3g})"


def pope_photos(data: Path, count: int) -> list[tuple[Any, list[str]]]:
    """Each photo with its questions of one split."""
    items, questions = BENCHMARKS["pope"].read(data, None), defaultdict(list)
    for item in items:
        if item.category == items[0].category:
            questions[item.source].append(with_style(item.prompt, "yes-no"))
    return list(questions.items())[-count:]


def main(
    folder: Annotated[Path, typer.Argument(help="Photos; the last one only warms both sides up.")],
    photos: int = 3,
    pope: Annotated[Path | None, typer.Option(help="POPE's files, to time its questions too.")] = None,
    pope_count: Annotated[int, typer.Option(help="How many of POPE's photos.")] = 2,
    model: str = DEFAULT_MODEL,
    gpu_table: Annotated[
        bool, typer.Option(help="The default where there is a GPU.")
    ] = torch.cuda.is_available(),
) -> None:
    paths, titles = find_images(folder), dict(GPU if gpu_table else CPU)
    jobs: list[tuple[Any, ...]] = [(scenario, path) for path in paths[:photos] for scenario in titles]
    if pope:
        titles["pope"] = "POPE with VSCoDe, for each photo"
        jobs += [("pope", *photo) for photo in pope_photos(pope, pope_count)]
    seconds: dict[tuple[str, ProcessPoolExecutor], list[float]] = defaultdict(list)
    with (
        ProcessPoolExecutor(1, get_context("spawn")) as theirs,
        ProcessPoolExecutor(1, get_context("spawn")) as ours,
    ):
        loads = [
            side.submit(sides.start, kind, model).result()
            for side, kind in ((theirs, sides.Theirs), (ours, sides.Ours))
        ]
        for side in (theirs, ours):
            side.submit(sides.run, "first_card", paths[-1]).result()
        for job in jobs:
            for side in (theirs, ours):
                seconds[job[0], side].append(side.submit(sides.run, *job).result())
        redraw = ours.submit(sides.run, "redraw", jobs[-1][1]).result()
        peaks = [side.submit(sides.peak_gigabytes).result() for side in (theirs, ours)]

    print("| Seconds: median (range) | Baseline | vlmcd | Times faster |\n|---|---|---|---|")
    for scenario, title in titles.items():
        a, b = seconds[scenario, theirs], seconds[scenario, ours]
        print(
            f"| {title} | {spread(a)} | {spread(b)} | {spread([x / y for x, y in zip(a, b, strict=True)])} |"
        )
    print(f"| A new alpha, beta or distance, with no model call | | {redraw:.2g} | |")
    print(f"| Loading the downloaded model, once | {loads[0]:.1f} | {loads[1]:.1f} | |")
    print(f"| Peak memory, GB | {peaks[0]:.1f} | {peaks[1]:.1f} | |")


if __name__ == "__main__":
    typer.run(main)
