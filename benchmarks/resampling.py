"""What the benchmarks of maps and claims share: stored rows, and intervals over photos."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Scores = dict[str, Any]


def resumed(out: Path, photos: Sequence[Path], measure: Callable[[Path], list[Scores]]) -> list[list[Scores]]:
    """Each photo's raw scores. Those that the JSON Lines file `out` has are not measured again."""
    done = dict(map(json.loads, out.read_text().splitlines())) if out.exists() else {}
    for photo in photos:
        if photo.name not in done:
            done[photo.name] = measure(photo)
            with out.open("a") as file:
                print(json.dumps([photo.name, done[photo.name]]), file=file)
    return [done[photo.name] for photo in photos]


def interval(by_photo: Sequence[list[Scores]], figure: Callable[[list[Scores]], float]) -> str:
    """The figure, and its 95% interval when whole photos are drawn again."""
    draws = np.random.default_rng(0).integers(len(by_photo), size=(1000, len(by_photo)))
    value, *others = (
        figure([row for at in draw for row in by_photo[at]]) for draw in [range(len(by_photo)), *draws]
    )
    low, high = np.nanpercentile(others, [2.5, 97.5])
    return f"{value:.1f} [{low:.1f}, {high:.1f}]"


def mean_of(key: str) -> Callable[[list[Scores]], float]:
    return lambda rows: 100 * float(np.mean([row[key] for row in rows]))
