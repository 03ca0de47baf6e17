"""A report in Python: as a data frame, and as a few lines."""

import pandas as pd

from vlmcd.evaluate.reports.files import FIGURE_COLUMNS, figure_lines
from vlmcd.evaluate.reports.report import Report
from vlmcd.evaluate.reports.sentences import summary, verdict

TOTAL = "total"


def data_frame(report: Report) -> pd.DataFrame:
    """Frames of several runs can be concatenated, as each line names its benchmark and model."""
    frame = pd.DataFrame(figure_lines(report), columns=FIGURE_COLUMNS).fillna({"category": TOTAL})
    frame = frame.astype(dict.fromkeys(("value", "difference", "low", "high"), float))
    model = report.setup.model
    facts = {"benchmark": report.setup.benchmark, "model": model.id, "approximate": model.approximate}
    return frame.assign(**facts)[[*facts, *FIGURE_COLUMNS]]


def brief(report: Report) -> str:
    return f"Report on {report.title}: {summary(report)}\n{verdict(report)}"
