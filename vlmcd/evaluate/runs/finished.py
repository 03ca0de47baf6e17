"""The answers that a run has finished, joined with their questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import Self, cast

import numpy as np

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.items import Answer, Item
from vlmcd.evaluate.metrics.scoring import Benchmark
from vlmcd.evaluate.runs.arms import Arm
from vlmcd.evaluate.runs.folder import Run, RunFolder
from vlmcd.evaluate.runs.journal import Completion, read_journal
from vlmcd.evaluate.runs.model_scores import ModelScores, read_model_scores, with_means
from vlmcd.evaluate.runs.pressure import PRESSURE_METRICS, pressure_scores
from vlmcd.text.judging import Verdict


@dataclass(frozen=True)
class FinishedRun:
    """Only complete arms are kept. Their rows are all in the same order: by item, and then by seed."""

    run: Run
    benchmark: Benchmark
    items: dict[str, Item]
    arms: list[Arm]
    rows: dict[str, list[Completion]]  # by arm
    skipped: dict[str, str]  # item -> why it has no answer
    pictures: dict[str, str]  # digests, as in the journal
    model_scores: Sequence[ModelScores] = ()

    @classmethod
    def read(cls, folder: RunFolder, benchmark: Benchmark, items: Sequence[Item]) -> Self:
        run = folder.run()
        seeds = {seed: number for number, seed in enumerate(run.setup.seeds)}
        starts = {item.id: number * len(seeds) for number, item in enumerate(items)}
        found = {arm.name: list[Completion | None]([None]) * len(items) * len(seeds) for arm in run.arms}
        answered = set[str]()
        reasons: dict[str, str] = {}
        pictures: dict[str, str] = {}
        for line in read_journal(folder.path):
            for row in line.rows:
                if row.arm in found and row.item in starts and row.seed in seeds:
                    found[row.arm][starts[row.item] + seeds[row.seed]] = row
                    answered.add(row.item)
            reasons |= line.skipped
            pictures |= line.pictures
        # Items that are scored as a group are left out together.
        lost = {
            item.group or item.id: reasons.get(item.id, "It has not been asked yet.")
            for item in items
            if item.id not in answered
        }
        skipped = {item.id: lost[item.group or item.id] for item in items if (item.group or item.id) in lost}
        kept = {item.id: item for item in items if item.id not in skipped}
        if not kept:
            raise VlmcdError(f"No question has an answer. {next(iter(skipped.values()))}")
        places = [starts[item] + number for item in kept for number in seeds.values()]
        found = {arm: [own[place] for place in places] for arm, own in found.items()}
        rows = {arm: cast(list[Completion], own) for arm, own in found.items() if all(own)}
        measured = list(read_model_scores(folder.path, rows))
        means = [name for each in measured for name in each.about.metrics]
        benchmark = with_means(benchmark, [*means, *PRESSURE_METRICS] if run.setup.pressure else means)
        arms = [arm for arm in run.arms if arm.name in rows]
        return cls(run, benchmark, kept, arms, rows, skipped, pictures, measured)

    @cached_property
    def asked(self) -> list[Item]:
        """The item of each row."""
        return [item for item in self.items.values() for _ in self.run.setup.seeds]

    @cached_property
    def verdicts(self) -> dict[str, list[Verdict]]:
        """Each arm's verdicts. Arms often give the same answer, so each distinct text is judged once."""
        verdicts: dict[str, list[Verdict]] = {arm: [] for arm in self.rows}
        for item, *rows in zip(self.asked, *self.rows.values(), strict=True):
            judged = {text: self.benchmark.judge(item, text) for text in {row.text for row in rows}}
            for own, row in zip(verdicts.values(), rows, strict=True):
                own.append(judged[row.text])
        return verdicts

    @cached_property
    def _scores(self) -> dict[str, np.ndarray]:
        return {arm: np.array([verdict.score for verdict in own]) for arm, own in self.verdicts.items()}

    def answers(self, arm: str) -> list[Answer]:
        rows = self.rows[arm]
        scored = [scores.values[arm] for scores in self.model_scores if scores.values]
        return [
            Answer(item, row.text, row.margin, row.seed, reduce(or_, values, pressure_scores(item, row)))
            for item, row, *values in zip(self.asked, rows, *scored, strict=True)
        ]

    def control(self, arm: Arm) -> str:
        """The name of the arm that has this one's decoding settings, but no method and no adapter."""
        name = self.arms[0].decoding_like(arm).name
        return name if name in self.rows else self.arms[0].name

    def outcomes(self, arm: str, baseline: str) -> np.ndarray:
        """For each row: 1 if the arm fixed the baseline's answer, -1 if it broke it, and otherwise 0."""
        return np.sign(self._scores[arm] - self._scores[baseline]).astype(int)
