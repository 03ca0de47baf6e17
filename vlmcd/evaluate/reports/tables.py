"""The tables and cells from which every form of a report is drawn."""

from dataclasses import dataclass, field
from typing import Literal

from vlmcd.evaluate.metrics.definitions import metric_named
from vlmcd.evaluate.reports.data import ArmResult, Interval

Tone = Literal["", "better", "worse", "different"]


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    tone: Tone = ""
    interval: tuple[float, float, float] | None = None  # the change and its interval, for HTML to draw
    shade: float = 0.0  # the background's colour in a heat map, from -1 to 1
    meaning: str = ""  # what the method does, in the first row that names it
    caveat: str = ""

    @property
    def full(self) -> str:
        return f"{self.text} {self.detail}".strip()


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    text_columns: int = 1  # the others hold numbers


@dataclass(frozen=True)
class ReportSection:
    key: str
    title: str
    note: str
    tables: list[Table]
    terms: dict[str, str] = field(default_factory=dict)  # the columns that no earlier section explained
    brief: bool = False  # it is also shown after `vlmcd eval` and in a notebook
    folded: bool = True  # on a page, it starts closed
    side_by_side: bool = False  # on a page, its tables are narrow enough to stand in columns


def metric_title(name: str) -> str:
    return metric_named(name).title


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+.{digits}f}".replace("-", "−") if round(value, digits) else f"{0:.{digits}f}"


def value_cell(result: ArmResult, metric: str, category: str | None = None) -> Cell:
    figures = result.total if category is None else result.categories.get(category, {})
    return Cell(metric_named(metric).format(figures.get(metric)))


def change_cell(result: ArmResult, baseline: ArmResult, metric: str, category: str | None = None) -> Cell:
    if not (change := result.against.get(baseline.arm.name)):
        return Cell("")
    intervals = change.total if category is None else change.categories.get(category, {})
    return difference(metric, intervals.get(metric))


def _tone(metric: str, rose: bool) -> Tone:
    better = metric_named(metric).better
    if better == "neither":
        return "different"
    return "better" if rose == (better == "higher") else "worse"


def difference(metric: str, interval: Interval | None) -> Cell:
    """A change is marked as better or worse only if its interval excludes zero."""
    if interval is None:
        return Cell("")
    value, low, high = interval
    digits = metric_named(metric).digits
    if low is None or high is None:
        return Cell(signed(value, digits))
    tone = _tone(metric, rose=low > 0) if low > 0 or high < 0 else ""
    ends = f"[{signed(low, digits)}, {signed(high, digits)}]"
    return Cell(signed(value, digits), ends, tone, (value, low, high))
