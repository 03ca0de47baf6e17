"""Does a difference between two methods hold? A paired bootstrap over pictures.

Questions about one picture are not independent, so whole pictures are drawn, the same for both methods.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.items import Answer
from vlmcd.evaluate.metrics.scoring import Benchmark, CountTable, Figures, apply_metrics, count_table, percent

_RESAMPLES_AT_ONCE = 250


class Difference(NamedTuple):
    """The method's metric minus the baseline's, and its 95% percentile interval."""

    value: float
    low: float
    high: float


class Comparison(NamedTuple):
    total: dict[str, Difference]
    categories: dict[str, dict[str, Difference]]
    fixed: int  # answers that score higher than the baseline's
    broken: int


class _Ranking(NamedTuple):
    yes_pictures: np.ndarray  # of the answers whose truth is yes
    no_pictures: np.ndarray  # of those whose truth is no, by rising margin
    below: np.ndarray  # for each yes: how many noes have a smaller margin,
    up_to: np.ndarray  # and how many have no larger one


def compare(
    benchmark: Benchmark,
    baseline: Sequence[Answer],
    method: Sequence[Answer],
    *,
    resamples: int = 2000,
    seed: int = 0,
) -> Comparison:
    """Every metric's difference. Both sides answer the same items under the same seeds, in any order."""
    before, after = _scores(benchmark, baseline), _scores(benchmark, method)
    if before.keys() != after.keys() or not len(before) == len(baseline) == len(method):
        raise VlmcdError("Two methods can only be compared if each answers the same questions once a seed.")
    tables = [count_table(benchmark, answers) for answers in (baseline, method)]
    strata = _strata(benchmark, tables[0])
    sums: list[list[np.ndarray]] = [[], []]
    rankings = [_rankings(answers) for answers in (baseline, method)]
    areas = defaultdict(list)
    for weights in _weights(strata, resamples, seed):
        for part in rankings[0].keys() & rankings[1].keys():
            areas[part].append(_auc(rankings[1][part], weights) - _auc(rankings[0][part], weights))
        for side, table in zip(sums, tables, strict=True):
            side.append(np.tensordot(weights, table.counts, axes=1))  # [resample, category, name]
    old_total, old_categories = apply_metrics(benchmark, tables[0], np.concatenate(sums[0]))
    new_total, new_categories = apply_metrics(benchmark, tables[1], np.concatenate(sums[1]))

    def differences(part: str | None, old: Figures, new: Figures) -> dict[str, Difference]:
        auc = {"auc": np.concatenate(areas[part])} if part in areas else {}
        return _intervals({name: new[name] - old[name] for name in old} | auc)

    return Comparison(
        total=differences(None, old_total, new_total),
        categories={
            name: differences(name, old, new_categories[name]) for name, old in old_categories.items()
        },
        fixed=sum(after[key] > before[key] for key in before),
        broken=sum(after[key] < before[key] for key in before),
    )


def _scores(benchmark: Benchmark, answers: Sequence[Answer]) -> dict[tuple[str, int], float]:
    return {
        (answer.item.id, answer.seed): benchmark.judge(answer.item, answer.text).score for answer in answers
    }


def _strata(benchmark: Benchmark, table: CountTable) -> np.ndarray:
    """For each picture, the pool that it is drawn from. A sum of categories needs all in every resample."""
    if benchmark.sum_categories:
        return table.counts.any(axis=2).argmax(axis=1)
    return np.zeros(len(table.counts), dtype=int)


def _weights(strata: np.ndarray, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """Batches of [resample, picture]: how often each picture is drawn. The first is the data as it stands."""
    yield np.ones((1, len(strata)))
    generator = np.random.default_rng(seed)
    for done in range(0, resamples, _RESAMPLES_AT_ONCE):
        weights = np.zeros((min(_RESAMPLES_AT_ONCE, resamples - done), len(strata)))
        for stratum, size in zip(*np.unique(strata, return_counts=True), strict=True):
            weights[:, strata == stratum] = generator.multinomial(size, np.full(size, 1 / size), len(weights))
        yield weights


def _rankings(answers: Sequence[Answer]) -> dict[str | None, _Ranking]:
    """For all answers (None) and for each category, where there are margins for both truths."""
    numbers = {picture: n for n, picture in enumerate(sorted({answer.item.picture for answer in answers}))}
    parts: dict[str | None, tuple[list[tuple[float, int]], ...]] = defaultdict(lambda: ([], []))
    for item, _, margin, *_ in answers:
        if margin is not None and not np.isnan(margin) and item.truth in (("yes",), ("no",)):
            for part in (None, item.category):
                parts[part][item.truth == ("no",)].append((margin, numbers[item.picture]))
    rankings = {}
    for part, sides in parts.items():
        if all(sides):
            yes, no = (np.array(sorted(side)) for side in sides)
            below, up_to = np.searchsorted(no[:, 0], yes[:, 0]), np.searchsorted(no[:, 0], yes[:, 0], "right")
            rankings[part] = _Ranking(yes[:, 1].astype(int), no[:, 1].astype(int), below, up_to)
    return rankings


def _auc(ranking: _Ranking, weights: np.ndarray) -> np.ndarray:
    """`scoring.auc` for each resample, where an answer counts as often as its picture is drawn."""
    yes = weights[:, ranking.yes_pictures]
    no = np.pad(weights[:, ranking.no_pictures].cumsum(axis=1), ((0, 0), (1, 0)))
    wins = (yes * (no[:, ranking.below] + no[:, ranking.up_to])).sum(axis=1) / 2
    return percent(wins, yes.sum(axis=1) * no[:, -1])


def _intervals(differences: Figures) -> dict[str, Difference]:
    return {
        name: Difference(float(values[0]), *np.nanpercentile(values[1:], [2.5, 97.5]).tolist())
        for name, values in differences.items()
        if not np.isnan(values[0])
    }
