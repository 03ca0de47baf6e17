"""From a run's rows to its report: scores, differences with intervals, and the paper's analyses."""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.items import Answer, Item
from vlmcd.evaluate.metrics.bootstrap import Difference, compare
from vlmcd.evaluate.metrics.scoring import Benchmark, summarise
from vlmcd.evaluate.reports.report import Change, GainBin, Interval, Report, Result, Unparsable
from vlmcd.evaluate.runs.arms import Arm
from vlmcd.evaluate.runs.folder import Row, Run, RunFolder
from vlmcd.evaluate.runs.measured import Measured, read_measured, with_means
from vlmcd.settings import VIEWS
from vlmcd.text.judging import Verdict

GAIN_BINS = 8
MOST_UNPARSABLE = 100
DIGITS = 3


@dataclass(frozen=True)
class Answers:
    """What a run has finished. Every arm's rows are in one order: by item, and then by seed."""

    run: Run
    benchmark: Benchmark
    items: dict[str, Item]
    arms: list[Arm]
    rows: dict[str, list[Row]]  # by arm
    verdicts: dict[str, list[Verdict]]
    skipped: dict[str, str]
    measured: Sequence[Measured] = ()

    @classmethod
    def read(cls, folder: RunFolder, benchmark: Benchmark, items: Sequence[Item]) -> Self:
        run = folder.run()
        found: dict[tuple[str, str, int], Row] = {}
        reasons: dict[str, str] = {}
        for entry in folder.entries():
            found |= {(row.arm, row.item, row.seed): row for row in entry.rows}
            reasons |= entry.skipped
        answered = {item for _, item, _ in found}
        lost = {
            item.group or item.id: reasons.get(item.id, "It has not been asked yet.")
            for item in items
            if item.id not in answered
        }
        skipped = {item.id: lost[item.group or item.id] for item in items if (item.group or item.id) in lost}
        kept = {item.id: item for item in items if item.id not in skipped}
        if not kept:
            raise VlmcdError(f"No question has an answer. {next(iter(skipped.values()))}")
        keys = [(item, seed) for item in kept for seed in run.setup.seeds]
        arms = [arm for arm in run.arms if all((arm.name, *key) in found for key in keys)]
        rows = {arm.name: [found[arm.name, *key] for key in keys] for arm in arms}
        verdicts = {name: [benchmark.judge(kept[r.item], r.text) for r in own] for name, own in rows.items()}
        measured = list(read_measured(folder.path, rows))
        benchmark = with_means(benchmark, [name for each in measured for name in each.about.metrics])
        return cls(run, benchmark, kept, arms, rows, verdicts, skipped, measured)

    def of(self, arm: str) -> list[Answer]:
        values = [each.values[arm] for each in self.measured if each.values]
        return [
            Answer(self.items[row.item], row.text, row.margin, row.seed, dict(ChainMap(*own)) if own else {})
            for row, *own in zip(self.rows[arm], *values, strict=True)
        ]

    def control(self, arm: Arm) -> str:
        """The arm that chooses tokens as this one does, but has no contrast and no adapter."""
        name = arm.control(self.arms[0].method).name
        return name if name in self.rows else self.arms[0].name

    def moves(self, arm: str, baseline: str) -> np.ndarray:
        """For each row: 1 if fixed, -1 if broken, or else 0."""
        pairs = zip(self.verdicts[arm], self.verdicts[baseline], strict=True)
        return np.sign([after.score - before.score for after, before in pairs]).astype(int)


def build_report(answers: Answers) -> Report:
    run = answers.run
    return Report(
        title=answers.benchmark.title,
        setup=run.setup,
        headline=answers.benchmark.headline,
        questions=len(answers.items),
        pictures=len({item.picture for item in answers.items.values()}),
        results=[_result(answers, arm) for arm in answers.arms],
        gain_by_distance=_by_distance(pairs := _distances_and_gains(answers)),
        gain_by_rank=[_bin(pairs[:, rank]) for rank in range(pairs.shape[1])],
        costs=run.costs,
        detector=run.detector,
        seen_in_training=run.seen_in_training,
        measures=[each.about for each in answers.measured],
        skipped=answers.skipped,
        unparsable=_unparsable(answers),
    )


def _result(answers: Answers, arm: Arm) -> Result:
    rows, captions = answers.rows[arm.name], answers.run.setup.captions
    summary = summarise(answers.benchmark, answers.of(arm.name))
    ended = {"ended": 100 * sum(row.ended for row in rows) / len(rows)} if captions else {}
    selections: dict[str, Counter[str]] = defaultdict(Counter)
    if arm.about.chooses and arm.about.evidence == "distance":
        for row in rows:
            selections[answers.items[row.item].category][str(row.selected)] += 1
    views = dict.fromkeys([*VIEWS, *(row.selected for row in rows if row.selected)])
    baselines = dict.fromkeys([answers.arms[0].name, answers.control(arm)])
    return Result(
        arm=arm,
        title=arm.title,
        total=_rounded(summary.total | ended),
        categories={name: _rounded(figures) for name, figures in summary.categories.items()},
        against={name: _change(answers, arm.name, name) for name in baselines if name != arm.name},
        selections={name: {view: n[view] for view in views} for name, n in sorted(selections.items())},
        left_alone=sum(not row.applied for row in rows),
    )


def _rounded(figures: dict[str, float]) -> dict[str, float]:
    return {name: round(value, DIGITS) for name, value in figures.items()}


def _change(answers: Answers, arm: str, baseline: str) -> Change:
    comparison = compare(answers.benchmark, answers.of(baseline), answers.of(arm))
    net: Counter[str] = Counter()
    for row, move in zip(answers.rows[arm], answers.moves(arm, baseline).tolist(), strict=True):
        net[answers.items[row.item].category] += move

    def intervals(differences: dict[str, Difference]) -> dict[str, Interval]:
        return {
            name: (round(d.value, DIGITS), round(d.low, DIGITS), round(d.high, DIGITS))
            for name, d in differences.items()
        }

    return Change(
        total=intervals(comparison.total),
        categories={name: intervals(figures) for name, figures in comparison.categories.items()},
        fixed=comparison.fixed,
        broken=comparison.broken,
        net=dict(sorted(net.items())),
    )


def _distances_and_gains(answers: Answers) -> np.ndarray:
    """[answer, view, (distance, Gain)], farthest first, where the true answer is a likely first token."""
    rows = next((rows for rows in answers.rows.values() if rows[0].views), [])
    figures = [list(row.views.values()) for row in rows]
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
            if verdict.parsed is None:
                arms[row.item, row.text[:200]][name] = None
    listed = list(arms.items())[:MOST_UNPARSABLE]
    return [Unparsable(item=item, text=text, arms=list(names)) for (item, text), names in listed]
