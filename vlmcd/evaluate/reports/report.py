"""A report as Python code and notebooks use it, and how to open a stored one."""

from pathlib import Path

import pandas as pd

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.reports.data import ReportData
from vlmcd.evaluate.reports.files import FIGURE_COLUMNS, figure_lines
from vlmcd.evaluate.reports.page import notebook_html
from vlmcd.evaluate.reports.sentences import summary, verdict
from vlmcd.evaluate.runs.folder import REPORT, parse

SHIPPED = Path(__file__).parent / "results"
MAX_BYTES = 20_000_000


class Report(ReportData):
    def to_pandas(self) -> pd.DataFrame:
        """The lines of report.csv. Each names its benchmark and model, so frames can be concatenated."""
        frame = pd.DataFrame(figure_lines(self), columns=FIGURE_COLUMNS).fillna({"category": "total"})
        frame = frame.astype(dict.fromkeys(("value", "difference", "low", "high"), float))
        model = self.setup.model
        facts = {"benchmark": self.setup.benchmark, "model": model.id, "approximate": model.approximate}
        return frame.assign(**facts)[[*facts, *FIGURE_COLUMNS]]

    def __repr__(self) -> str:
        return f"Report on {self.title}: {summary(self)}\n{verdict(self)}"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return notebook_html(self)


def open_report(path: Path) -> Report:
    """Opens a run's folder, or its report.json."""
    file = path / REPORT if path.is_dir() else path
    if not file.is_file():
        raise VlmcdError(f"There is no report at {path}: give the folder of a finished `vlmcd eval`.")
    if file.stat().st_size > MAX_BYTES:
        raise VlmcdError(f"{file.name} is over a report's limit of {MAX_BYTES // 10**6} MB.")
    return parse(Report, file.read_bytes(), file.name)


def shipped_reports() -> dict[str, Path]:
    return {file.parent.name: file for file in sorted(SHIPPED.glob(f"*/{REPORT}"))}
