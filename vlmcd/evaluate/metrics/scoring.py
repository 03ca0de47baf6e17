"""Computes a benchmark's metrics from answers.

A benchmark turns answers into counts that add up, and summed counts into metrics. So one formula serves
a category, the total, and thousands of resamples at once.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.items import Answer, Item
from vlmcd.evaluate.metrics.auc import AUC_COLUMNS, auc_counts, auc_of
from vlmcd.evaluate.metrics.definitions import METRICS
from vlmcd.grouping import grouped
from vlmcd.text.judging import Verdict
from vlmcd.text.vocabulary import Vocabulary

Tally = tuple[Item, Mapping[str, float]]  # counts to add to the item's picture and category
Figures = dict[str, np.ndarray]  # counts or metrics by name, with one value for each resample


@dataclass(frozen=True)
class Benchmark:
    title: str
    read: Callable[[Path, Path | None], list[Item]]  # (data, the pictures' folder if it lies elsewhere)
    style: Literal["yes-no", "one-word", "letter", "free"]
    max_new_tokens: int
    judge: Callable[[Item, str], Verdict]
    tally: Callable[[Sequence[Answer]], Iterable[Tally]]
    metrics: Callable[[Figures], Figures]
    headline: tuple[str, ...]
    # For totals that add up the categories' metrics instead of pooling their answers.
    sum_categories: Callable[[Mapping[str, Figures]], Figures] | None = None
    about: str = ""  # what it asks, for a newcomer
    caveat: str = ""  # what a reader of its scores must know
    captions: bool = False  # the model describes each picture, and is asked no question
    prompt: str | None = None  # for captions; None leaves it to the adapter
    unreadable: str = "as wrong"  # how an answer counts if the judge cannot read it
    aliases: tuple[str, ...] = ()  # other names that users may call it by
    # Makes the same benchmark with other words for the object classes, if it scores by such words.
    with_vocabulary: Callable[[Vocabulary], "Benchmark"] | None = None


class Summary(NamedTuple):
    """The metrics of one method, by name. `vlmcd.evaluate.metrics.definitions` says what each means."""

    total: dict[str, float]
    categories: dict[str, dict[str, float]]


class CountTable(NamedTuple):
    """Counts by cell. A cell is one picture within one category, and the cells are sorted by both."""

    categories: dict[str, slice]  # each category's range of cells
    pictures: np.ndarray  # [cell]: the number of its picture
    names: list[str]
    counts: np.ndarray  # [cell, the names and then AUC's counts: within the category, and among all]


def summarise(benchmark: Benchmark, answers: Sequence[Answer]) -> Summary:
    """The benchmark's metrics. Answers from several seeds are pooled."""
    verdicts = [benchmark.judge(answer.item, answer.text) for answer in answers]
    return summary_of(benchmark, count_table(benchmark, answers), answers, verdicts)


def summary_of(
    benchmark: Benchmark, table: CountTable, answers: Sequence[Answer], verdicts: Sequence[Verdict]
) -> Summary:
    sums = np.stack([table.counts[cells].sum(axis=0) for cells in table.categories.values()])
    total, categories = apply_metrics(benchmark, table, sums[None])
    if undeclared := total.keys() - METRICS.keys():
        raise LookupError(f"Declare the metric {min(undeclared)!r} in vlmcd/evaluate/metrics/definitions.py.")
    sizes = Counter(answer.item.category for answer in answers)
    unparsable = Counter(a.item.category for a, v in zip(answers, verdicts, strict=True) if v.parsed is None)

    def plain(figures: Figures, size: int, unparsed: int) -> dict[str, float]:
        defined = {name: float(values[0]) for name, values in figures.items() if not math.isnan(values[0])}
        return defined | {"answers": size, "unparsable": unparsed}

    return Summary(
        plain(total, len(answers), unparsable.total()),
        {name: plain(figures, sizes[name], unparsable[name]) for name, figures in categories.items()},
    )


def count_table(benchmark: Benchmark, answers: Sequence[Answer]) -> CountTable:
    if not answers:
        raise VlmcdError("There are no answers to score.")
    pictures = _resampling_units([answer.item for answer in answers])
    categories = _numbered(answer.item.category for answer in answers)

    def key(item: Item) -> int:
        return categories[item.category] * len(pictures) + pictures[item.picture]

    cells, places = np.unique([key(answer.item) for answer in answers], return_inverse=True)
    # Tallies with the same names go into one array, which NumPy adds up far faster than a loop would.
    kinds: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for item, own in benchmark.tally(answers):
        kinds[tuple(own)].extend((key(item), *own.values()))
    names = sorted({name for kind in kinds for name in kind})
    counts = np.zeros((len(cells), len(names) + 2 * AUC_COLUMNS))
    for kind, flat in kinds.items():
        keys, *columns = np.array(flat, dtype=float).reshape(-1, 1 + len(kind)).T
        rows = np.searchsorted(cells, keys)
        for name, column in zip(kind, columns, strict=True):
            counts[:, names.index(name)] += np.bincount(rows, column, len(cells))
    np.add.at(counts[:, len(names) :], places, _auc_counts(answers, cells[places] // len(pictures)))
    starts = np.searchsorted(cells, np.arange(len(categories) + 1) * len(pictures)).tolist()
    slices = {name: slice(starts[n], starts[n + 1]) for name, n in categories.items()}
    return CountTable(slices, cells % len(pictures), names, counts)


def _resampling_units(items: Sequence[Item]) -> dict[str, int]:
    """A number for each picture. Pictures that are scored together share one, and are resampled as one."""
    linked = {item.picture: {item.picture} for item in items}
    first_pictures: dict[str | None, str] = {}
    for item in (item for item in items if item.group):
        kept = linked[first_pictures.setdefault(item.group, item.picture)]
        if (joining := linked[item.picture]) is not kept:
            kept |= joining
            linked |= dict.fromkeys(joining, kept)
    firsts = {picture: min(together) for picture, together in linked.items()}
    units = _numbered(firsts.values())
    return {picture: units[first] for picture, first in firsts.items()}


def _auc_counts(answers: Sequence[Answer], categories: np.ndarray) -> np.ndarray:
    margins = np.array([a.margin if a.item.is_yes_no else None for a in answers], dtype=float)
    is_yes = np.array([answer.item.truth == ("yes",) for answer in answers], dtype=bool)
    within = np.zeros((len(answers), AUC_COLUMNS))
    for category in np.unique(categories):
        own = categories == category
        within[own] = auc_counts(margins[own], is_yes[own])
    return np.hstack([within, auc_counts(margins, is_yes)])


def apply_metrics(
    benchmark: Benchmark, table: CountTable, sums: np.ndarray
) -> tuple[Figures, dict[str, Figures]]:
    """Metrics in total and by category, from counts summed over pictures: [sample, category, column]."""

    def metrics(counts: np.ndarray, auc_start: int) -> Figures:
        figures = benchmark.metrics({name: counts[:, index] for index, name in enumerate(table.names)})
        return figures | {"auc": auc_of(counts[:, auc_start : auc_start + AUC_COLUMNS])}

    categories = {name: metrics(sums[:, n], len(table.names)) for n, name in enumerate(table.categories)}
    total = metrics(sums.sum(axis=1), len(table.names) + AUC_COLUMNS)
    if benchmark.sum_categories:
        total |= benchmark.sum_categories(categories)
    return total, categories


def percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """`part` as a percentage of `whole`, or NaN where `whole` is zero."""
    return 100 * part / np.where(whole > 0, whole, np.nan)


def percent_or_zero(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.nan_to_num(percent(part, whole))


def groups(answers: Iterable[Answer]) -> Iterable[list[Answer]]:
    """Splits the answers into the groups that are scored together, such as MME's pairs."""
    return grouped(answers, lambda answer: (answer.item.group or answer.item.id, answer.seed)).values()


def auc(answers: Iterable[Answer]) -> float:
    """The AUC in percent, over the answers that have a margin. NaN unless both true labels occur."""
    listed = list(answers)
    return float(auc_of(_auc_counts(listed, np.zeros(len(listed)))[:, :AUC_COLUMNS].sum(axis=0)[None])[0])


def _numbered(keys: Iterable[str]) -> dict[str, int]:
    return {key: number for number, key in enumerate(sorted(set(keys)))}
