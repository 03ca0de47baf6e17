"""Computes a run's report: scores, differences with intervals, and the paper's analyses."""

from collections import Counter, defaultdict

import numpy as np

from vlmcd.evaluate.metrics.bootstrap import Comparison, Difference, Resampled
from vlmcd.evaluate.metrics.scoring import Summary, count_table, summary_of
from vlmcd.evaluate.reports.data import ArmResult, Change, GainBin, Interval, Unparsable
from vlmcd.evaluate.reports.report import Report
from vlmcd.evaluate.runs.arms import Arm
from vlmcd.evaluate.runs.finished import FinishedRun
from vlmcd.settings import VIEWS

GAIN_BINS = 8
MOST_UNPARSABLE = 100
DIGITS = 3


def build_report(finished: FinishedRun) -> Report:
    run = finished.run
    pairs = _distances_and_gains(finished)
    return Report(
        title=finished.benchmark.title,
        caveat=finished.benchmark.caveat,
        own_title=run.title,
        own_notes=run.notes,
        setup=run.setup,
        headline=finished.benchmark.headline,
        questions=len(finished.items),
        pictures=len({item.picture for item in finished.items.values()}),
        results=_results(finished),
        gain_by_distance=_by_distance(pairs),
        gain_by_rank=[_bin(pairs[:, rank]) for rank in range(pairs.shape[1])],
        costs=run.costs,
        detector=run.detector,
        seen_in_training=run.seen_in_training,
        measures=[each.about for each in finished.model_scores],
        skipped=finished.skipped,
        unparsable_rule=finished.benchmark.unreadable,
        unparsable=_unparsable(finished),
    )


def _results(finished: FinishedRun) -> list[ArmResult]:
    numbers = {arm.name: number for number, arm in enumerate(finished.arms)}
    tables, summaries = [], []
    for name in numbers:
        own = finished.answers(name)
        tables.append(count_table(finished.benchmark, own))
        summaries.append(summary_of(finished.benchmark, tables[-1], own, finished.verdicts[name]))
    resampled = Resampled(finished.benchmark, tables)
    results = []
    for arm, summary in zip(finished.arms, summaries, strict=True):
        against = {
            name: _change(finished, arm.name, name, resampled.compare(numbers[name], numbers[arm.name]))
            for name in _baselines(finished, arm)
        }
        results.append(_result(finished, arm, summary, against))
    return results


def _baselines(finished: FinishedRun, arm: Arm) -> list[str]:
    """The arms to compare this one with: the first, and the one with its settings but without its method.

    An adapter's captions are also compared with blocking EOS, and with the adapter alone.
    """
    names = [finished.arms[0].name, finished.control(arm)]
    if arm.uses_adapter and arm.stage is None:
        alike = [other for other in finished.arms if other.variation == arm.variation]
        names += [other.name for other in alike if other.blocks_eos or other.is_adapter_alone]
    return [name for name in dict.fromkeys(names) if name != arm.name]


def _result(finished: FinishedRun, arm: Arm, summary: Summary, against: dict[str, Change]) -> ArmResult:
    rows = finished.rows[arm.name]
    ended = {"ended": 100 * sum(row.ended for row in rows) / len(rows)} if finished.run.setup.captions else {}
    selections: dict[str, Counter[str]] = defaultdict(Counter)
    if arm.about.chooses and arm.about.evidence == "distance":
        for row in rows:
            selections[finished.items[row.item].category][str(row.selected)] += 1
    views = dict.fromkeys([*VIEWS, *(row.selected for row in rows if row.selected)])
    return ArmResult(
        arm=arm,
        title=arm.title,
        total=_rounded(summary.total | ended),
        categories={name: _rounded(figures) for name, figures in summary.categories.items()},
        against=against,
        selections={name: {view: n[view] for view in views} for name, n in sorted(selections.items())},
        left_alone=sum(not row.applied for row in rows),
    )


def _rounded(figures: dict[str, float]) -> dict[str, float]:
    return {name: round(value, DIGITS) for name, value in figures.items()}


def _change(finished: FinishedRun, arm: str, baseline: str, comparison: Comparison) -> Change:
    outcomes = finished.outcomes(arm, baseline)
    net = dict.fromkeys(comparison.categories, 0)
    for place in np.flatnonzero(outcomes).tolist():
        net[finished.asked[place].category] += int(outcomes[place])

    def intervals(differences: dict[str, Difference]) -> dict[str, Interval]:
        return {
            name: (round(value, DIGITS), low and round(low, DIGITS), high and round(high, DIGITS))
            for name, (value, low, high) in differences.items()
        }

    return Change(
        total=intervals(comparison.total),
        categories={name: intervals(figures) for name, figures in comparison.categories.items()},
        fixed=int((outcomes > 0).sum()),
        broken=int((outcomes < 0).sum()),
        net=net,
    )


def _distances_and_gains(finished: FinishedRun) -> np.ndarray:
    """[answer, view, (distance, Gain)] with the farthest view first, for the answers that have a Gain."""
    rows = next((rows for rows in finished.rows.values() if rows[0].views), [])
    figures = [list(row.views.values()) for row in rows if row.views]
    known = [sorted(views, reverse=True) for views in figures if views[0][1] is not None]
    return np.array(known) if known else np.zeros((0, 0, 2))


def _bin(pairs: np.ndarray) -> GainBin:
    distance, gain = pairs.mean(axis=0).round(5).tolist()
    return GainBin(distance=distance, gain=gain, count=len(pairs))


def _by_distance(pairs: np.ndarray) -> list[GainBin]:
    flat = pairs.reshape(-1, 2)
    parts = np.array_split(flat[flat[:, 0].argsort(kind="stable")], GAIN_BINS)
    return [_bin(part) for part in parts if len(part)]


def _unparsable(finished: FinishedRun) -> list[Unparsable]:
    arms: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for name, rows in finished.rows.items():
        for row, verdict in zip(rows, finished.verdicts[name], strict=True):
            if verdict.parsed is None and (len(arms) < MOST_UNPARSABLE or (row.item, row.text[:200]) in arms):
                arms[row.item, row.text[:200]][name] = None
    return [Unparsable(item=item, text=text, arms=list(names)) for (item, text), names in arms.items()]
