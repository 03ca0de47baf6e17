"""What every form of a report is drawn from."""

from dataclasses import dataclass, field
from typing import Literal

from vlmcd.evaluate.metrics.definitions import metric_named
from vlmcd.evaluate.reports.report import Interval

Tone = Literal["", "better", "worse", "different"]


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    tone: Tone = ""
    interval: tuple[float, float, float] | None = None  # for forms that can draw it
    shade: float = 0.0  # from -1 to 1
    meaning: str = ""  # of a method, where it first appears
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
    terms: dict[str, str] = field(default_factory=dict)  # what its columns mean, if none before has said


def metric_title(name: str) -> str:
    return metric_named(name).title


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+.{digits}f}".replace("-", "−") if round(value, digits) else f"{0:.{digits}f}"


def number(value: float | None, metric: str) -> Cell:
    return Cell(metric_named(metric).format(value))


def _tone(metric: str, rose: bool) -> Tone:
    better = metric_named(metric).better
    if better == "neither":
        return "different"
    return "better" if rose == (better == "higher") else "worse"


def difference(metric: str, interval: Interval | None) -> Cell:
    """Marked as better or worse only if its interval leaves out zero."""
    if interval is None:
        return Cell("")
    value, low, high = interval
    digits = metric_named(metric).digits
    if low is None or high is None:
        return Cell(signed(value, digits))
    tone = _tone(metric, rose=low > 0) if low > 0 or high < 0 else ""
    return Cell(
        signed(value, digits), f"[{signed(low, digits)}, {signed(high, digits)}]", tone, (value, low, high)
    )
