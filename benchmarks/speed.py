"""Times vlmcd and the plain transformers baseline in turn, and prints a Markdown table."""

from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Annotated, Any, NamedTuple

import torch
import typer

from benchmarks import sides
from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.images import find_images
from vlmcd.settings import DEFAULT_MODEL, Precision, with_style


class TableRow(NamedTuple):
    title: str
    theirs: str  # the name of the baseline's time, or empty if it has none
    ours: str  # the name of vlmcd's time
    as_share: bool = False  # our time over theirs, instead of how many times faster


Times = dict[str, list[float]]

EITHER = [
    TableRow("Another question on it, against the loop", "loop", "further"),
    TableRow("POPE, a photo's questions, against the loop", "pope", "pope"),
    TableRow("A new alpha, beta or distance, with no model call", "", "redraw"),
]
CPU = [
    TableRow("Encoding eight views, against the limit for their products", "encoder limit", "encoder", True),
    TableRow("Eight cards, against the limit for eight forward passes", "limit", "cards", True),
    TableRow("The plain answer, against one forward pass", "pass", "plain answer", True),
    TableRow("A contrasted token, against a plain `generate` token", "token", "token"),
    TableRow("Base, blocked and debiased captions", "captions", "captions"),
    TableRow("A new photo, with both answers, against the loop", "loop", "new photo"),
    *EITHER,
]
GPU = [
    TableRow("A new photo and 64 tokens, against the loop", "long loop", "long answer"),
    TableRow("The same, against `generate` with no contrast", "generate", "long answer", True),
    TableRow("All eight cards of a new photo", "", "cards"),
    *EITHER,
]


def spread(seconds: list[float]) -> str:
    return f"{median(seconds):.3g} ({min(seconds):.3g} to {max(seconds):.3g})" if seconds else ""


def cell(figure: TableRow, theirs: list[float], ours: list[float]) -> str:
    if not theirs:
        return spread(ours)
    share = median(a / b for a, b in zip(ours, theirs, strict=True))
    return f"{spread(ours)}: " + (f"{share:.2f} of it" if figure.as_share else f"{1 / share:.3g}× faster")


def print_table(figures: list[TableRow], times: dict[Precision | None, Times], peaks: list[float]) -> None:
    (_, theirs), *ours = times.items()
    print("| Seconds: median (range) | Baseline |", *(f"`{precision}` |" for precision, _ in ours))
    print("|---" * (2 + len(ours)) + "|")
    for figure in figures:
        if ours[0][1][figure.ours]:
            cells = (f"{cell(figure, theirs[figure.theirs], side[figure.ours])} |" for _, side in ours)
            print(f"| {figure.title} | {spread(theirs[figure.theirs])} |", *cells)
    print("| Loading the downloaded model, once |", *(f"{side['load'][0]:.1f} |" for side in times.values()))
    print("| Peak memory, GB |", *(f"{peak:.1f} |" for peak in peaks))


def pope_photos(data: Path, count: int) -> list[tuple[Any, list[str]]]:
    """Each photo with its questions of one split."""
    items = BENCHMARKS["pope"].read(data, None)
    questions = defaultdict(list)
    for item in items:
        if item.category == items[0].category:
            questions[item.source].append(with_style(item.prompt, "yes-no"))
    return list(questions.items())[-count:]


def scenarios(photos: list[Path], gpu: bool) -> list[tuple[Any, ...]]:
    """The jobs to run. Their order matters: "token" uses views that "short_answers" has cached."""
    jobs: list[tuple[Any, ...]] = []
    for number, photo in enumerate(photos):
        if gpu:  # each prompt is longer than any before it
            jobs += [("long_answer", photo, " ".join([sides.LONG] * (3 + number))), ("short_answers", photo)]
        else:
            jobs += [("matrix_limit",), ("short_answers", photo), ("token", photo), ("captions", photo)]
    return jobs


def main(
    folder: Annotated[Path, typer.Argument(help="Photos; the last one is only used to warm up.")],
    photos: int = 3,
    pope: Annotated[Path | None, typer.Option(help="POPE's files, to time its questions too.")] = None,
    pope_count: Annotated[int, typer.Option(help="How many of POPE's photos.")] = 2,
    model: str = DEFAULT_MODEL,
    gpu_table: Annotated[
        bool, typer.Option(help="The default where there is a GPU.")
    ] = torch.cuda.is_available(),
) -> None:
    paths = find_images(folder)
    jobs = [("warm_up", paths[-1]), *scenarios(paths[:photos], gpu_table)]
    jobs += [("pope", *photo) for photo in pope_photos(pope, pope_count)] if pope else []
    precisions: list[Precision | None] = [None, "auto"] if gpu_table else [None, "auto", "fast"]
    times: dict[Precision | None, Times] = {precision: defaultdict(list) for precision in precisions}
    with ExitStack() as stack:
        pools = {one: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for one in precisions}

        def record(precision: Precision | None, *call: Any) -> None:
            for name, seconds in pools[precision].submit(*call).result().items():
                times[precision][name].append(seconds)

        for precision in precisions:
            record(precision, sides.start, model, precision)
        for job, precision in product(jobs, precisions):
            record(precision, sides.run, *job)
        peaks = [pool.submit(sides.peak_gigabytes).result() for pool in pools.values()]
    print_table(GPU if gpu_table else CPU, times, peaks)


if __name__ == "__main__":
    typer.run(main)
