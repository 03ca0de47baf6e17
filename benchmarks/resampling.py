"""Helpers for benchmarks that measure photo by photo: resuming from stored scores, and intervals."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.items import Answer
from vlmcd.evaluate.metrics.bootstrap import Comparison, Resampled, allows_interval, interval_ends
from vlmcd.evaluate.metrics.scoring import Benchmark, count_table

Scores = dict[str, Any]


def resumed(out: Path, photos: Sequence[Path], measure: Callable[[Path], list[Scores]]) -> list[list[Scores]]:
    """Each photo's raw scores. They are appended to the JSON Lines file `out`, so a run can resume."""
    done = dict(map(json.loads, out.read_text().splitlines())) if out.exists() else {}
    for photo in photos:
        if photo.name not in done:
            done[photo.name] = measure(photo)
            with out.open("a") as file:
                print(json.dumps([photo.name, done[photo.name]]), file=file)
    return [done[photo.name] for photo in photos]


def interval(by_photo: Sequence[list[Scores]], figure: Callable[[list[Scores]], float]) -> str:
    """The figure with its 95% interval, from the same bootstrap over photos as in reports."""
    value = figure([row for rows in by_photo for row in rows])
    size = len(by_photo)
    if not allows_interval([size]):
        return f"{value:.1f}"
    draws = np.random.default_rng(0).integers(size, size=(1000, size - 1))
    values = [figure([row for photo in draw for row in by_photo[photo]]) for draw in draws]
    low, high = interval_ends(np.array(values), [size])
    return f"{value:.1f} [{low:.1f}, {high:.1f}]"


def mean_of(key: str) -> Callable[[list[Scores]], float]:
    return lambda rows: 100 * float(np.mean([row[key] for row in rows]))


def compare(
    benchmark: Benchmark,
    baseline: Sequence[Answer],
    method: Sequence[Answer],
    *,
    resamples: int = 2000,
    seed: int = 0,
) -> Comparison:
    """Every metric's difference. Both sides answer the same items under the same seeds, in any order."""
    before, after = ({(answer.item.id, answer.seed) for answer in side} for side in (baseline, method))
    if before != after or not len(before) == len(baseline) == len(method):
        raise VlmcdError("Two methods can only be compared if each answers the same questions once a seed.")
    tables = [count_table(benchmark, answers) for answers in (baseline, method)]
    return Resampled(benchmark, tables, resamples, seed).compare(0, 1)
