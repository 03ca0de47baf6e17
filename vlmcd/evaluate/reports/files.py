"""A report as CSV and as Markdown."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from vlmcd.evaluate.reports.data import ReportData
from vlmcd.evaluate.reports.sections import sections
from vlmcd.evaluate.reports.sentences import introduction, notes, summary, verdict
from vlmcd.evaluate.reports.tables import Table
from vlmcd.render.table import spreadsheet

FIGURE_COLUMNS = ("arm", "category", "metric", "value", "baseline", "difference", "low", "high")


def figures_csv(report: ReportData) -> bytes:
    """One line for each arm, category, metric and baseline. Totals have an empty category."""
    precision = report.setup.model.label
    lines = ((*line, precision) for line in figure_lines(report))
    return spreadsheet([(*FIGURE_COLUMNS, "precision"), *lines])


def figure_lines(report: ReportData) -> Iterator[Sequence[object]]:
    for result in report.results:
        name = result.arm.name
        for category, figures in [(None, result.total), *result.categories.items()]:
            changes = {
                baseline: change.total if category is None else change.categories.get(category, {})
                for baseline, change in result.against.items()
            }
            for metric, value in figures.items():
                differences: list[Any] = [(b, *own[metric]) for b, own in changes.items() if metric in own]
                for difference in differences or [(None,) * 4]:
                    yield name, category, metric, value, *difference
        for baseline, change in result.against.items():
            yield name, None, "fixed", change.fixed, baseline, None, None, None
            yield name, None, "broken", change.broken, baseline, None, None, None


def markdown(report: ReportData) -> str:
    lines = [f"## {_escape(report.heading)}", ""]
    for note in filter(None, [introduction(report), summary(report), verdict(report), *notes(report)]):
        lines += [_escape(note), ""]
    for section in sections(report):
        lines += [f"### {section.title}", "", _escape(section.note), ""]
        lines += map(table_markdown, section.tables)
        methods = {row[0].text: row[0].meaning for t in section.tables for row in t.rows if row[0].meaning}
        if terms := section.terms | methods:
            lines += [*(f"- {_escape(name)}: {_escape(text)}" for name, text in terms.items()), ""]
    return "\n".join(lines)


def table_markdown(table: Table, notes: Sequence[str] = ()) -> str:
    rows = [
        [_escape(column) for column in table.columns],
        ["---" if number < table.text_columns else "--:" for number in range(len(table.columns))],
        *([f"**{_escape(c.full)}**" if c.tone else _escape(c.full) for c in row] for row in table.rows),
    ]
    title = [f"#### {_escape(table.title)}", ""] if table.title else []
    lines = [*title, *(f"| {' | '.join(row)} |" for row in rows), ""]
    return "\n".join([*lines, *(f"{_escape(note)}\n" for note in notes)])


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_<>|$&]|\](?=\())", r"\\\1", " ".join(text.split()))
