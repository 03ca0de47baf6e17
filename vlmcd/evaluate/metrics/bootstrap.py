"""Confidence intervals for the difference between two methods, by a paired bootstrap over pictures.

Questions about one picture are not independent, so whole pictures are drawn, the same for both methods.
A plain bootstrap's intervals are too narrow on a small sample. So this one draws n - 1 of n pictures
(Rao and Wu, 1988), takes Student's percentiles (Hesterberg, 2015), and gives no interval for tiny samples.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from vlmcd.evaluate.metrics.scoring import Benchmark, CountTable, Figures, apply_metrics

FEWEST_PICTURES = 20
FEWEST_CHANGED = 6  # with fewer, all changes go the same way by chance more often than 1 time in 20
_WEIGHTS_AT_ONCE = 4_000_000


class Difference(NamedTuple):
    """The method's metric minus the baseline's, and its 95% interval if the sample is large enough."""

    value: float
    low: float | None
    high: float | None


class Comparison(NamedTuple):
    total: dict[str, Difference]
    categories: dict[str, dict[str, Difference]]


def degrees_of_freedom(sizes: Sequence[int]) -> float:
    """Satterthwaite's degrees of freedom for a sum of means over these numbers of pictures."""
    if min(sizes) < 2:
        return 0
    return round(sum(1 / n for n in sizes) ** 2 / sum(1 / (n * n * (n - 1)) for n in sizes), 6)


def allows_interval(sizes: Sequence[int]) -> bool:
    return degrees_of_freedom(sizes) >= FEWEST_PICTURES - 1


class Resampled:
    """The metrics of several methods on the same resamples. All tables must cover the same questions."""

    def __init__(
        self, benchmark: Benchmark, tables: Sequence[CountTable], resamples: int = 2000, seed: int = 0
    ) -> None:
        self.benchmark = benchmark
        self.tables = tables
        first = tables[0]
        # A total that adds up categories needs each of them in every resample, so each is its own stratum.
        strata = np.zeros(first.pictures.max() + 1, dtype=int)
        if benchmark.sum_categories:
            for number, cells in enumerate(first.categories.values()):
                strata[first.pictures[cells]] = number
        self.sizes = [int(size) for size in np.bincount(strata) if size]
        counts = np.hstack([table.counts for table in tables])
        sums = np.concatenate(  # [sample, category, each table's columns]
            [
                np.stack([drawn[first.pictures[c]].T @ counts[c] for c in first.categories.values()], axis=1)
                for drawn in _weights(strata, resamples, seed)
            ]
        )
        parts = np.split(sums, np.cumsum([table.counts.shape[1] for table in tables])[:-1], axis=2)
        self.figures = [apply_metrics(benchmark, t, own) for t, own in zip(tables, parts, strict=True)]

    def compare(self, baseline: int, method: int) -> Comparison:
        (old_total, old), (new_total, new) = self.figures[baseline], self.figures[method]
        changed = self._changed(self.tables[baseline], self.tables[method])
        categories = {}
        for name, cells in self.tables[0].categories.items():
            counts = {metric: int(moved[cells].sum()) for metric, moved in changed.items()}
            categories[name] = _differences(old[name], new[name], [cells.stop - cells.start], counts)
        pictures = self.tables[0].pictures
        counts = {metric: len(np.unique(pictures[moved])) for metric, moved in changed.items()}
        return Comparison(_differences(old_total, new_total, self.sizes, counts), categories)

    def _changed(self, old: CountTable, new: CountTable) -> dict[str, np.ndarray]:
        """For each metric, marks the cells that change it when only that cell is taken from `new`."""
        names = [name for name in old.names if name in new.names]
        before, after = ({n: t.counts[:, t.names.index(n)] for n in names} for t in (old, new))
        whole = {name: column.sum(keepdims=True) for name, column in before.items()}
        figures = self.benchmark.metrics(whole)
        swapped = self.benchmark.metrics({name: whole[name] + after[name] - before[name] for name in names})
        return {name: abs(values - figures[name]) > 1e-9 for name, values in swapped.items()}


def _weights(strata: np.ndarray, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """Yields each picture's weight, in batches of [picture, resample]. The first is the original sample."""
    yield np.ones((len(strata), 1))
    generator = np.random.default_rng(seed)
    step = max(1, _WEIGHTS_AT_ONCE // len(strata))
    for done in range(0, resamples, step):
        count = min(step, resamples - done)
        weights = np.ones((len(strata), count))
        for stratum, size in enumerate(np.bincount(strata).tolist()):
            if size > 1:
                drawn = generator.integers(size, size=(count, size - 1)) + size * np.arange(count)[:, None]
                times = np.bincount(drawn.ravel(), minlength=count * size).reshape(count, size)
                weights[strata == stratum] = times.T * (size / (size - 1))
        yield weights


def _tail(freedom: float) -> float:
    """In percent: the normal tail beyond Student's 97.5th percentile, by the Cornish-Fisher series."""
    z = NormalDist().inv_cdf(0.975)
    student = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return 100 * NormalDist().cdf(-student)


def interval_ends(values: np.ndarray, sizes: Sequence[int]) -> list[float]:
    """The ends of the 95% interval, from a figure's values on the resamples."""
    tail = _tail(degrees_of_freedom(sizes))
    return np.nanpercentile(values, [tail, 100 - tail]).round(9).tolist()


def _differences(
    old: Figures, new: Figures, sizes: Sequence[int], changed: dict[str, int]
) -> dict[str, Difference]:
    found = {}
    for name in (name for name in old if name in new):
        values = new[name] - old[name]
        if math.isnan(value := values[0]):
            continue
        low = high = None
        if allows_interval(sizes):
            low, high = interval_ends(values, sizes)
            if changed.get(name, FEWEST_CHANGED) < FEWEST_CHANGED:
                low, high = min(low, 0.0), max(high, 0.0)
        found[name] = Difference(float(value), low, high)
    return found
