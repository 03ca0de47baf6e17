"""A report as CSV and as Markdown."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from vlmcd.evaluate.reports.report import Report
from vlmcd.evaluate.reports.sections import sections
from vlmcd.evaluate.reports.sentences import introduction, notes, summary, verdict
from vlmcd.evaluate.reports.tables import Table
from vlmcd.render.table import as_cell

FIGURE_COLUMNS = ("arm", "category", "metric", "value", "baseline", "difference", "low", "high")


def sheet(rows: Iterable[Sequence[object]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(as_cell, row) for row in rows)
    return buffer.getvalue().encode("utf-8-sig", errors="replace")


def figures_csv(report: Report) -> bytes:
    """A line for each arm, category, metric and baseline. The total has no category."""
    precision = report.setup.model.label
    return sheet([(*FIGURE_COLUMNS, "precision"), *((*line, precision) for line in figure_lines(report))])


def figure_lines(report: Report) -> Iterator[Sequence[object]]:
    for result in report.results:
        name = result.arm.name
        for category, figures in [(None, result.total), *result.categories.items()]:
            for metric, value in figures.items():
                differences: list[Sequence[object]] = [
                    (baseline, *intervals[metric])
                    for baseline, change in result.against.items()
                    if metric
                    in (
                        intervals := change.total if category is None else change.categories.get(category, {})
                    )
                ]
                yield from ((name, category, metric, value, *each) for each in differences or [(None,) * 4])
        for baseline, change in result.against.items():
            yield name, None, "fixed", change.fixed, baseline, None, None, None
            yield name, None, "broken", change.broken, baseline, None, None, None


def markdown(report: Report) -> str:
    lines = [f"## {_plain(report.heading)}", ""]
    for note in filter(None, [introduction(report), summary(report), verdict(report), *notes(report)]):
        lines += [_plain(note), ""]
    for section in sections(report):
        lines += [f"### {section.title}", "", _plain(section.note), "", *map(table_markdown, section.tables)]
        methods = {row[0].text: row[0].meaning for t in section.tables for row in t.rows if row[0].meaning}
        if terms := section.terms | methods:
            lines += [*(f"- {_plain(name)}: {_plain(text)}" for name, text in terms.items()), ""]
    return "\n".join(lines)


def table_markdown(table: Table, notes: Sequence[str] = ()) -> str:
    rows = [
        [_plain(column) for column in table.columns],
        ["---" if number < table.text_columns else "--:" for number in range(len(table.columns))],
        *([f"**{_plain(c.full)}**" if c.tone else _plain(c.full) for c in row] for row in table.rows),
    ]
    title = [f"#### {_plain(table.title)}", ""] if table.title else []
    lines = [*title, *(f"| {' | '.join(row)} |" for row in rows), ""]
    return "\n".join([*lines, *(f"{_plain(note)}\n" for note in notes)])


def _plain(text: str) -> str:
    return re.sub(r"([\\`*_<>|$&]|\](?=\())", r"\\\1", " ".join(text.split()))
