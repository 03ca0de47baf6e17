"""Helpers for benchmarks that measure photo by photo: resuming from stored scores, and intervals."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vlmcd.evaluate.metrics.bootstrap import figure_interval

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
    ends = figure_interval(by_photo, figure)
    return f"{value:.1f} [{ends[0]:.1f}, {ends[1]:.1f}]" if ends else f"{value:.1f}"


def mean_of(key: str) -> Callable[[list[Scores]], float]:
    return lambda rows: 100 * float(np.mean([row[key] for row in rows]))
