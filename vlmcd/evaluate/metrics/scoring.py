"""From answers to a benchmark's metrics.

A benchmark turns answers into counts that add up, and summed counts into metrics. So one formula serves
a category, the total, and thousands of resamples at once.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.items import Answer, Item
from vlmcd.text.judging import Verdict

Tally = tuple[Item, Mapping[str, float]]  # counts, filed under the item's picture and category
Figures = dict[str, np.ndarray]  # by name; each a scalar, or one value per resample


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
    captions: bool = False  # the model describes each picture, and is asked no question
    prompt: str | None = None  # for captions; None leaves it to the adapter


class Summary(NamedTuple):
    """Metrics in percent, but for MME's scores, CIDEr (times 100), `words` and the counts of answers."""

    total: dict[str, float]
    categories: dict[str, dict[str, float]]


class CountTable(NamedTuple):
    categories: list[str]
    names: list[str]
    counts: np.ndarray  # [picture, category, name], pictures in the order of their keys


def summarise(benchmark: Benchmark, answers: Sequence[Answer]) -> Summary:
    """The benchmark's metrics. Answers from several seeds are pooled."""
    table = count_table(benchmark, answers)
    total, categories = apply_metrics(benchmark, table, table.counts.sum(axis=0))

    def report(figures: Figures, answers: Sequence[Answer]) -> dict[str, float]:
        unparsable = sum(benchmark.judge(answer.item, answer.text).parsed is None for answer in answers)
        values = {name: float(value) for name, value in figures.items()} | {"auc": auc(answers)}
        defined = {name: value for name, value in values.items() if not math.isnan(value)}
        return defined | {"answers": len(answers), "unparsable": unparsable}

    return Summary(
        report(total, answers),
        {
            category: report(figures, [answer for answer in answers if answer.item.category == category])
            for category, figures in categories.items()
        },
    )


def count_table(benchmark: Benchmark, answers: Sequence[Answer]) -> CountTable:
    tallies = list(benchmark.tally(answers)) if answers else []
    if not tallies:
        raise VlmcdError("There are no answers to score.")
    pictures = _numbered(item.picture for item, _ in tallies)
    categories = _numbered(item.category for item, _ in tallies)
    names = list(_numbered(name for _, counts in tallies for name in counts))
    table = np.zeros((len(pictures), len(categories), len(names)))
    for item, counts in tallies:
        table[pictures[item.picture], categories[item.category]] += [counts.get(name, 0) for name in names]
    return CountTable(list(categories), names, table)


def apply_metrics(
    benchmark: Benchmark, table: CountTable, sums: np.ndarray
) -> tuple[Figures, dict[str, Figures]]:
    """Metrics in total and by category, from counts summed over pictures: [..., category, name]."""

    def metrics(counts: np.ndarray) -> Figures:
        return benchmark.metrics({name: counts[..., index] for index, name in enumerate(table.names)})

    categories = {category: metrics(sums[..., index, :]) for index, category in enumerate(table.categories)}
    total = metrics(sums.sum(axis=-2))
    if benchmark.sum_categories:
        total |= benchmark.sum_categories(categories)
    return total, categories


def tally_scores(judge: Callable[[Item, str], Verdict], answers: Sequence[Answer]) -> list[Tally]:
    """With `mean_score`, the scorer of a benchmark that only averages its verdicts."""
    return [
        (answer.item, {"questions": 1, "right": judge(answer.item, answer.text).score}) for answer in answers
    ]


def mean_score(counts: Figures) -> Figures:
    return {"accuracy": percent(counts["right"], counts["questions"])}


def percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to take a share of."""
    return 100 * part / np.where(whole > 0, whole, np.nan)


def percent_or_zero(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.nan_to_num(percent(part, whole))


def groups(answers: Iterable[Answer]) -> Iterable[list[Answer]]:
    """The answers that are scored together."""
    together = defaultdict(list)
    for answer in answers:
        together[answer.item.group or answer.item.id, answer.seed].append(answer)
    return together.values()


def auc(answers: Iterable[Answer]) -> float:
    """The chance, in percent, that a true yes has a larger margin than a true no; NaN without both.

    A method that only says yes more often changes accuracy, but not this.
    """
    margins: dict[tuple[str, ...], list[float]] = {("yes",): [], ("no",): []}
    for answer in answers:
        if answer.margin is not None and not math.isnan(answer.margin) and answer.item.truth in margins:
            margins[answer.item.truth].append(answer.margin)
    yes, no = margins["yes",], np.sort(margins["no",])
    wins = (np.searchsorted(no, yes, "left") + np.searchsorted(no, yes, "right")) / 2  # a tie is half a win
    return float(percent(wins.sum(), np.array(len(yes) * len(no))))


def _numbered(keys: Iterable[str]) -> dict[str, int]:
    return {key: number for number, key in enumerate(sorted(set(keys)))}
