"""A run's report as plain data. It holds no picture, question or path, so it can be shared and shipped."""

from typing import Self

from pydantic import Field, model_validator

from vlmcd.evaluate.runs.arms import Arm
from vlmcd.evaluate.runs.folder import Cost, RunRecord, RunVersion, Setup
from vlmcd.evaluate.runs.model_scores import MeasureNote

# A difference, and the ends of its 95% interval if the sample is large enough for one.
Interval = tuple[float, float | None, float | None]


class Change(RunRecord):
    """How an arm differs from a baseline. The counts are summed over all seeds."""

    total: dict[str, Interval]
    categories: dict[str, dict[str, Interval]]
    fixed: int
    broken: int
    net: dict[str, int]  # fixed minus broken, by category


class ArmResult(RunRecord):
    arm: Arm
    title: str
    total: dict[str, float]
    categories: dict[str, dict[str, float]]
    against: dict[str, Change] = Field(default={})  # by the name of the baseline's arm
    selections: dict[str, dict[str, int]] = Field(default={})  # category -> view -> count
    left_alone: int = 0  # answers to which the method did not apply

    @property
    def label(self) -> str:
        return f"{self.title} ({self.arm.variation})" if self.arm.variation else self.title


class GainBin(RunRecord):
    distance: float  # this and the Gain are means over the bin
    gain: float
    count: int


class Unparsable(RunRecord):
    item: str
    text: str
    arms: list[str]


class ReportData(RunVersion):
    title: str  # the benchmark's title
    caveat: str = ""  # the benchmark's caveat
    own_title: str = ""  # from --title
    own_notes: tuple[str, ...] = ()  # from --note
    setup: Setup
    headline: tuple[str, ...] = Field(min_length=1)
    questions: int = Field(ge=1)  # only those that were scored
    pictures: int
    results: list[ArmResult] = Field(min_length=1)
    gain_by_distance: list[GainBin] = Field(default=[])
    gain_by_rank: list[GainBin] = Field(default=[])  # each question's farthest view first
    costs: dict[str, Cost] = Field(default={})
    detector: str | None = None
    seen_in_training: int = 0
    measures: list[MeasureNote] = Field(default=[])
    skipped: dict[str, str] = Field(default={})  # item -> why
    unparsable: list[Unparsable] = Field(default=[])  # the first ones: rows.csv has them all
    unparsable_rule: str = "as wrong"  # how they were scored

    @property
    def baseline(self) -> ArmResult:
        """Plain decoding, with which every other arm is compared."""
        return self.results[0]

    @property
    def answers_per_arm(self) -> int:
        return self.questions * max(1, len(self.setup.seeds))

    @property
    def heading(self) -> str:
        return self.own_title or self.title

    @model_validator(mode="after")
    def _credit_only_an_adapter_that_ran(self) -> Self:
        """Leaves the adapter out of the report if no arm ran it, and only its prompt and length were used."""
        if self.setup.adapter and not any(result.arm.uses_adapter for result in self.results):
            self.__dict__.update(setup=self.setup.model_copy(update={"adapter": None}), seen_in_training=0)
        return self
