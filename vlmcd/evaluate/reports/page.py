"""A report as HTML: a fragment for the Results tab or a notebook, and a page that works offline."""

from collections.abc import Mapping

from vlmcd.evaluate.metrics.definitions import metric_named
from vlmcd.evaluate.reports.charts import charts
from vlmcd.evaluate.reports.data import ReportData
from vlmcd.evaluate.reports.sections import sections
from vlmcd.evaluate.reports.sentences import introduction, run_notes, summary, verdicts
from vlmcd.evaluate.reports.tables import Cell, ReportSection, Table, metric_title
from vlmcd.render import html
from vlmcd.render.macros import report_document, report_whole
from vlmcd.render.notebook import embedded


def report_html(report: ReportData) -> str:
    return _render(report, sections(report), charts(report), _style())


def notebook_html(report: ReportData) -> str:
    """The main tables, without the charts, which need scripts."""
    brief = [section for section in sections(report) if section.brief]
    return embedded(_render(report, brief, {}, ""), _style())


def _style() -> str:
    return (html.STATIC / "report.css").read_text("utf-8")


def _render(report: ReportData, shown: list[ReportSection], figures: Mapping[str, object], style: str) -> str:
    found = [
        (sentence, metric_title(metric or ""), metric_named(metric or "").explanation)
        for sentence, metric in verdicts(report)
    ]
    texts = introduction(report), summary(report), found, run_notes(report)
    return report_whole(report, *texts, shown, figures, _whisker, style)


def report_page(report: ReportData) -> str:
    parts = report_html(report), html.stylesheet(), html.plotly_script(), html.script()
    return report_document(report.heading, *parts)


def _whisker(table: Table, column: int, cell: Cell) -> str:
    """CSS for where an interval lies in its cell. The column shares one scale, with zero in the middle."""
    reach = max(abs(end) for row in table.rows for end in row[column].interval or ()) or 1
    value, low, high = (50 + 50 * end / reach for end in cell.interval or ())
    return f"--value:{value:.1f}%;--low:{low:.1f}%;--high:{high:.1f}%"
