"""From a run's rows to its report: scores, differences with intervals, and the paper's analyses."""

from collections import Counter, defaultdict

import numpy as np

from vlmcd.evaluate.metrics.bootstrap import Comparison, Difference, Resampled
from vlmcd.evaluate.metrics.scoring import Summary, count_table, summary_of
from vlmcd.evaluate.reports.report import ArmResult, Change, GainBin, Interval, Report, Unparsable
from vlmcd.evaluate.runs.arms import Arm
from vlmcd.evaluate.runs.finished_rows import Answers
from vlmcd.methods.variants import BASES
from vlmcd.settings import VIEWS

GAIN_BINS = 8
MOST_UNPARSABLE = 100
DIGITS = 3


def build_report(answers: Answers) -> Report:
    run = answers.run
    return Report(
        title=answers.benchmark.title,
        own_title=run.title,
        own_notes=run.notes,
        setup=run.setup,
        headline=answers.benchmark.headline,
        questions=len(answers.items),
        pictures=len({item.picture for item in answers.items.values()}),
        results=_results(answers),
        gain_by_distance=_by_distance(pairs := _distances_and_gains(answers)),
        gain_by_rank=[_bin(pairs[:, rank]) for rank in range(pairs.shape[1])],
        costs=run.costs,
        detector=run.detector,
        seen_in_training=run.seen_in_training,
        measures=[each.about for each in answers.measured],
        skipped=answers.skipped,
        unparsable=_unparsable(answers),
    )


def _results(answers: Answers) -> list[ArmResult]:
    tables, summaries, numbers = [], [], {arm.name: number for number, arm in enumerate(answers.arms)}
    for name in numbers:
        own = answers.of(name)
        tables.append(count_table(answers.benchmark, own))
        summaries.append(summary_of(answers.benchmark, tables[-1], own, answers.verdicts[name]))
    resampled, results = Resampled(answers.benchmark, tables), []
    for arm, summary in zip(answers.arms, summaries, strict=True):
        against = {
            name: _change(answers, arm.name, name, resampled.compare(numbers[name], numbers[arm.name]))
            for name in _baselines(answers, arm)
        }
        results.append(_result(answers, arm, summary, against))
    return results


def _baselines(answers: Answers, arm: Arm) -> list[str]:
    """An adapter's captions must also beat the cheap way to their length, and a method the adapter alone."""
    direct = []
    if arm.variant and arm.variant.adapted and arm.stage is None:
        direct = [
            other.name
            for other in answers.arms
            if other.variant and other.variation == arm.variation
            if other.variant.blocked or other.variant == BASES["debiased"]
        ]
    return [
        name
        for name in dict.fromkeys([answers.arms[0].name, answers.control(arm), *direct])
        if name != arm.name
    ]


def _result(answers: Answers, arm: Arm, summary: Summary, against: dict[str, Change]) -> ArmResult:
    rows, captions = answers.rows[arm.name], answers.run.setup.captions
    ended = {"ended": 100 * sum(row.ended for row in rows) / len(rows)} if captions else {}
    selections: dict[str, Counter[str]] = defaultdict(Counter)
    if arm.about.chooses and arm.about.evidence == "distance":
        for row in rows:
            selections[answers.items[row.item].category][str(row.selected)] += 1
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


def _change(answers: Answers, arm: str, baseline: str, comparison: Comparison) -> Change:
    moves, net = answers.moves(arm, baseline), dict.fromkeys(comparison.categories, 0)
    for place in np.flatnonzero(moves).tolist():
        net[answers.asked[place].category] += int(moves[place])

    def intervals(differences: dict[str, Difference]) -> dict[str, Interval]:
        return {
            name: (round(value, DIGITS), low and round(low, DIGITS), high and round(high, DIGITS))
            for name, (value, low, high) in differences.items()
        }

    return Change(
        total=intervals(comparison.total),
        categories={name: intervals(figures) for name, figures in comparison.categories.items()},
        fixed=int((moves > 0).sum()),
        broken=int((moves < 0).sum()),
        net=net,
    )


def _distances_and_gains(answers: Answers) -> np.ndarray:
    """[answer, view, (distance, Gain)], farthest first, where the true answer is a likely first token."""
    rows = next((rows for rows in answers.rows.values() if rows[0].views), [])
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


def _unparsable(answers: Answers) -> list[Unparsable]:
    arms: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for name, rows in answers.rows.items():
        for row, verdict in zip(rows, answers.verdicts[name], strict=True):
            if verdict.parsed is None and (len(arms) < MOST_UNPARSABLE or (row.item, row.text[:200]) in arms):
                arms[row.item, row.text[:200]][name] = None
    return [Unparsable(item=item, text=text, arms=list(names)) for (item, text), names in arms.items()]
