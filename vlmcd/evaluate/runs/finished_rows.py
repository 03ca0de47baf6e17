"""What a run has finished, joined with its questions."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.items import Answer, Item
from vlmcd.evaluate.metrics.scoring import Benchmark
from vlmcd.evaluate.runs.arms import Arm
from vlmcd.evaluate.runs.folder import Run, RunFolder
from vlmcd.evaluate.runs.journal import Completion, read_journal
from vlmcd.evaluate.runs.model_scores import Measured, read_measured, with_means
from vlmcd.text.judging import Verdict


@dataclass(frozen=True)
class Answers:
    """Every arm's rows are in one order: by item, and then by seed."""

    run: Run
    benchmark: Benchmark
    items: dict[str, Item]
    arms: list[Arm]
    rows: dict[str, list[Completion]]  # by arm
    skipped: dict[str, str]
    pictures: dict[str, str]  # as in the journal
    measured: Sequence[Measured] = ()

    @classmethod
    def read(cls, folder: RunFolder, benchmark: Benchmark, items: Sequence[Item]) -> Self:
        run = folder.run()
        seeds = {seed: number for number, seed in enumerate(run.setup.seeds)}
        starts = {item.id: number * len(seeds) for number, item in enumerate(items)}
        found = {arm.name: list[Completion | None]([None]) * len(items) * len(seeds) for arm in run.arms}
        answered, reasons, pictures = set[str](), dict[str, str](), dict[str, str]()
        for line in read_journal(folder.path):
            for row in line.rows:
                if row.arm in found and row.item in starts and row.seed in seeds:
                    found[row.arm][starts[row.item] + seeds[row.seed]] = row
                    answered.add(row.item)
            reasons |= line.skipped
            pictures |= line.pictures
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
        measured = list(read_measured(folder.path, rows))
        benchmark = with_means(benchmark, [name for each in measured for name in each.about.metrics])
        arms = [arm for arm in run.arms if arm.name in rows]
        return cls(run, benchmark, kept, arms, rows, skipped, pictures, measured)

    @cached_property
    def asked(self) -> list[Item]:
        """The item of each row."""
        return [item for item in self.items.values() for _ in self.run.setup.seeds]

    @cached_property
    def verdicts(self) -> dict[str, list[Verdict]]:
        """By arm. Most arms give most items one answer, which is judged once."""
        verdicts: dict[str, list[Verdict]] = {arm: [] for arm in self.rows}
        for item, *rows in zip(self.asked, *self.rows.values(), strict=True):
            judged = {text: self.benchmark.judge(item, text) for text in {row.text for row in rows}}
            for own, row in zip(verdicts.values(), rows, strict=True):
                own.append(judged[row.text])
        return verdicts

    @cached_property
    def _scores(self) -> dict[str, np.ndarray]:
        return {arm: np.array([verdict.score for verdict in own]) for arm, own in self.verdicts.items()}

    def of(self, arm: str) -> list[Answer]:
        answers = [
            Answer(i, r.text, r.margin, r.seed) for i, r in zip(self.asked, self.rows[arm], strict=True)
        ]
        if values := [each.values[arm] for each in self.measured if each.values]:
            return [
                a._replace(measured=dict(ChainMap(*own))) for a, *own in zip(answers, *values, strict=True)
            ]
        return answers

    def control(self, arm: Arm) -> str:
        """The arm that chooses tokens as this one does, but has no contrast and no adapter."""
        name = arm.control(self.arms[0].method).name
        return name if name in self.rows else self.arms[0].name

    def moves(self, arm: str, baseline: str) -> np.ndarray:
        """For each row: 1 if fixed, -1 if broken, or else 0."""
        return np.sign(self._scores[arm] - self._scores[baseline]).astype(int)
