"""What every form of a report is drawn from."""

from dataclasses import dataclass, field
from typing import Literal

from vlmcd.evaluate.reports.report import Interval

METRICS = {
    "accuracy": "Accuracy",
    "circular_accuracy": "Circular accuracy",
    "accuracy_plus": "Accuracy+",
    "f1": "F1",
    "yes_share": "Said yes",
    "auc": "AUC",
    "chair_s": "CHAIRs",
    "chair_i": "CHAIRi",
    "bleu_1": "BLEU-1",
    "bleu_4": "BLEU-4",
    "cider": "CIDEr",
    "repeated_3grams": "Repeats",
    "chair": "CHAIR",
    "no_precision": "Precision of no",
    "no_recall": "Recall of no",
    "attribute_no_precision": "Attribute precision of no",
    "attribute_no_recall": "Attribute recall of no",
    "attribute_f1": "Attribute F1",
    "text_to_image": "Text→image R@1",
    "image_to_text": "Image→text R@1",
    "capture": "CAPTURE",
    "aloha": "ALOHa",
}
LOWER_IS_BETTER = ("chair_s", "chair_i", "repeated_3grams", "chair", "hal", "cog")
DIGITS = {"coherence": 2}  # it runs from 1 to 5; all others have one


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    tone: Literal["", "better", "worse"] = ""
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
    return METRICS.get(name, name.replace("_", " ").capitalize())


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+.{digits}f}".replace("-", "−") if round(value, digits) else f"{0:.{digits}f}"


def number(value: float | None, metric: str = "") -> Cell:
    return Cell("" if value is None else f"{value:.{DIGITS.get(metric, 1)}f}")


def difference(metric: str, interval: Interval | None) -> Cell:
    """Marked as better or worse only if its interval leaves out zero."""
    if interval is None:
        return Cell("")
    (value, low, high), digits = interval, DIGITS.get(metric, 1)
    if low is None or high is None:
        return Cell(signed(value, digits))
    tone: Literal["", "better", "worse"] = ""
    if low > 0 or high < 0:
        tone = "better" if (low > 0) != (metric in LOWER_IS_BETTER) else "worse"
    return Cell(
        signed(value, digits), f"[{signed(low, digits)}, {signed(high, digits)}]", tone, (value, low, high)
    )
