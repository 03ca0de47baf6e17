"""A run's report as plain data. It holds no picture, question or path, so it can be shared and shipped."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.runs.arms import Arm
from vlmcd.evaluate.runs.folder import REPORT, Cost, RunRecord, RunVersion, Setup, parse
from vlmcd.evaluate.runs.model_scores import MeasureNote

if TYPE_CHECKING:
    from pandas import DataFrame

SHIPPED = Path(__file__).parent / "results"
MAX_BYTES = 20_000_000

# A difference, and the ends of its 95% interval if the sample can bear one.
Interval = tuple[float, float | None, float | None]


class Change(RunRecord):
    """An arm against a baseline. The counts are over all seeds."""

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
    # By baseline: the report's first arm, that with this arm's settings, and for an adapter's captions
    # the blocked and the debiased ones.
    against: dict[str, Change] = Field(default={})
    selections: dict[str, dict[str, int]] = Field(default={})  # category -> view -> count
    left_alone: int = 0  # answers to which the method did not apply


class GainBin(RunRecord):
    distance: float  # both are means
    gain: float
    count: int


class Unparsable(RunRecord):
    item: str
    text: str
    arms: list[str]


class Report(RunVersion):
    title: str  # the benchmark's
    own_title: str = ""
    own_notes: tuple[str, ...] = ()
    setup: Setup
    headline: tuple[str, ...] = Field(min_length=1)
    questions: int = Field(ge=1)  # that were scored
    pictures: int
    results: list[ArmResult] = Field(min_length=1)  # plain decoding first
    gain_by_distance: list[GainBin] = Field(default=[])
    gain_by_rank: list[GainBin] = Field(default=[])  # each question's farthest view first
    costs: dict[str, Cost] = Field(default={})
    detector: str | None = None
    seen_in_training: int = 0
    measures: list[MeasureNote] = Field(default=[])
    skipped: dict[str, str] = Field(default={})  # item -> why
    unparsable: list[Unparsable] = Field(default=[])  # the first ones: rows.csv has them all

    @property
    def heading(self) -> str:
        return self.own_title or self.title

    @model_validator(mode="after")
    def _credit_only_an_adapter_that_ran(self) -> Self:
        """A run's setup also has an adapter that only lent its prompt and length to other captions."""
        if self.setup.adapter and not any(r.arm.variant and r.arm.variant.adapted for r in self.results):
            self.__dict__.update(setup=self.setup.model_copy(update={"adapter": None}), seen_in_training=0)
        return self

    # The modules that draw a report import this one, hence the imports inside these methods.
    def to_pandas(self) -> "DataFrame":
        """The lines of report.csv: one for each arm, category, metric and baseline."""
        from vlmcd.evaluate.reports.display import data_frame

        return data_frame(self)

    def __repr__(self) -> str:
        from vlmcd.evaluate.reports.display import brief

        return brief(self)

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from vlmcd.evaluate.reports.page import notebook_html

        return notebook_html(self)


def open_report(path: Path) -> Report:
    """From a run's folder or its report.json."""
    file = path / REPORT if path.is_dir() else path
    if not file.is_file():
        raise VlmcdError(f"There is no report at {path}: give the folder of a finished `vlmcd eval`.")
    if file.stat().st_size > MAX_BYTES:
        raise VlmcdError(f"{file.name} is over a report's limit of {MAX_BYTES // 10**6} MB.")
    return parse(Report, file.read_bytes(), file.name)


def shipped_reports() -> dict[str, Path]:
    return {file.parent.name: file for file in sorted(SHIPPED.glob(f"*/{REPORT}"))}
