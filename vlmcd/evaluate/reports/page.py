"""A report as HTML: a fragment for the Results tab or a notebook, and a page that works offline."""

from collections.abc import Mapping

from vlmcd.evaluate.metrics.definitions import metric_named
from vlmcd.evaluate.reports.charts import charts
from vlmcd.evaluate.reports.report import Report
from vlmcd.evaluate.reports.sections import BRIEF_SECTIONS, sections
from vlmcd.evaluate.reports.sentences import introduction, run_notes, summary, verdicts
from vlmcd.evaluate.reports.tables import Cell, ReportSection, Table, metric_title
from vlmcd.render import html
from vlmcd.render.notebook import embedded


def report_html(report: Report) -> str:
    return _drawn(report, sections(report), charts(report), _style())


def notebook_html(report: Report) -> str:
    """The main tables, without the charts, which need scripts."""
    brief = [section for section in sections(report) if section.key in BRIEF_SECTIONS]
    return embedded(_drawn(report, brief, {}, ""), _style())


def _style() -> str:
    return (html.STATIC / "report.css").read_text("utf-8")


def _drawn(report: Report, shown: list[ReportSection], figures: Mapping[str, object], style: str) -> str:
    found = [
        (sentence, metric_title(metric or ""), metric_named(metric or "").explanation)
        for sentence, metric in verdicts(report)
    ]
    texts = introduction(report), summary(report), found, run_notes(report)
    return html.macro("report", "whole", report, *texts, shown, figures, _whisker, style)


def report_page(report: Report) -> str:
    parts = report_html(report), html.stylesheet(), html.plotly_script(), html.script()
    return html.macro("report", "page", report.heading, *parts)


def _whisker(table: Table, column: int, cell: Cell) -> str:
    """An interval's ends and value in percent, on a scale that its column shares. Zero is at 50."""
    reach = max(abs(end) for row in table.rows for end in row[column].interval or ()) or 1
    value, low, high = (50 + 50 * end / reach for end in cell.interval or ())
    return f"--value:{value:.1f}%;--low:{low:.1f}%;--high:{high:.1f}%"
