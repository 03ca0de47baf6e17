"""Memory, speed and agreement with `full` at each precision, for plain answers to POPE's questions."""

import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, median

import typer

import vlmcd
from vlmcd.cases.types import AskCase
from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.evaluate.items import Item
from vlmcd.models import devices
from vlmcd.models.memory import PRECISIONS
from vlmcd.settings import Precision

QUESTIONS_PER_PHOTO = 6
LONG = "Describe this image in detail."
TOKENS = 12


@dataclass
class PrecisionResult:
    memory: int
    photo_seconds: float
    token_seconds: float
    cases: list[AskCase]


def run(name: str, precision: Precision, photos: list[list[Item]]) -> PrecisionResult:
    """Measures one precision. Call it in a new process, so that no other model counts in its memory."""
    import vlmcd.models.loading.build  # imported first, so that the libraries' memory is not counted

    before = devices.in_use()
    model = vlmcd.load(name, precision)
    cases = []
    seconds = []
    for items in photos:
        picture = items[0].open_picture()
        start = time.perf_counter()
        cases += [
            model.ask(picture, item.prompt, "plain", style="yes-no", max_new_tokens=1) for item in items
        ]
        seconds.append(time.perf_counter() - start)
    updates = model.stream_answers(picture, LONG, ["plain"], max_new_tokens=TOKENS)
    moments = [time.perf_counter() for (case,) in updates if case.plain.steps and not case.done]
    model.backend.clear_caches()
    devices.release()
    return PrecisionResult(
        devices.in_use() - before, median(seconds), (moments[-1] - moments[0]) / (len(moments) - 1), cases
    )


def drift(case: AskCase, full: AskCase) -> float:
    """How far the probability of `full`'s answer moved."""
    best = full.first_tokens[0]
    return abs(
        best.probability - sum(token.probability for token in case.first_tokens if token.id == best.id)
    )


def main(pope: Path, photos: int = 10, model: str = vlmcd.DEFAULT_MODEL, skip: str = "half") -> None:
    """--skip names the precisions to leave out. Most CPUs are slow at half; on a GPU, pass --skip none."""
    by_photo: dict[str, dict[str, Item]] = {}
    for item in BENCHMARKS["pope"].read(pope, None):
        by_photo.setdefault(item.picture, {})[item.prompt] = item
    chosen = [list(by_photo[name].values())[:QUESTIONS_PER_PHOTO] for name in sorted(by_photo)[:photos]]
    print(f"{model} on {devices.describe()}: {sum(map(len, chosen))} questions on {len(chosen)} photos\n")
    print(
        "| Precision | Memory | Speed: photo with its questions | Speed: token | Same answer | Mean drift |"
    )
    print("|---|---:|---:|---:|---:|---:|")
    full = None
    for precision in sorted(PRECISIONS.values(), key=lambda name: name != "full"):
        if full and precision in skip:
            continue
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            one = pool.submit(run, model, precision, chosen).result()
        full = full or one
        pairs = list(zip(one.cases, full.cases, strict=True))
        print(
            f"| `{precision}` | {one.memory / 1e9:.2f} GB | {full.photo_seconds / one.photo_seconds:.2f}× "
            f"| {full.token_seconds / one.token_seconds:.2f}× "
            f"| {sum(a.answer == b.answer for a, b in pairs)} of {len(pairs)} "
            f"| {fmean(drift(a, b) for a, b in pairs):.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
