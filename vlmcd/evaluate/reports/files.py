"""A report as CSV and as Markdown."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from vlmcd.evaluate.reports.report import Report
from vlmcd.evaluate.reports.sections import sections
from vlmcd.evaluate.reports.sentences import notes, summary, verdict
from vlmcd.render.table import as_cell


def sheet(rows: Iterable[Sequence[object]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(as_cell, row) for row in rows)
    return buffer.getvalue().encode("utf-8-sig", errors="replace")


def figures_csv(report: Report) -> bytes:
    """A line for each arm, category, metric and baseline. The total has no category."""
    return sheet(
        [("arm", "category", "metric", "value", "baseline", "difference", "low", "high"), *_lines(report)]
    )


def _lines(report: Report) -> Iterator[Sequence[object]]:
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
    def plain(text: str) -> str:
        return re.sub(r"([\\`*_<>|$&]|\](?=\())", r"\\\1", " ".join(text.split()))

    lines = [f"## {plain(report.title)}", "", plain(summary(report)), ""]
    for note in [verdict(report), *notes(report)]:
        lines += [plain(note), ""]
    for section in sections(report):
        lines += [f"### {section.title}", "", plain(section.note), ""]
        for table in section.tables:
            lines += [f"#### {plain(table.title)}", ""] if table.title else []
            rows = [
                [plain(column) for column in table.columns],
                ["---" if number < table.text_columns else "--:" for number in range(len(table.columns))],
                *([f"**{plain(c.full)}**" if c.tone else plain(c.full) for c in row] for row in table.rows),
            ]
            lines += [*(f"| {' | '.join(row)} |" for row in rows), ""]
    return "\n".join(lines)
