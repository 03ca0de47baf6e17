"""Tables in LaTeX's booktabs style."""

import itertools
from collections.abc import Iterable, Sequence

from vlmcd.evaluate.reports.side_by_side import SideBySide
from vlmcd.evaluate.reports.tables import Cell, Table
from vlmcd.render.latex import escape, needs_unicode_engine

MARK = r"$^{*}$"
MARK_MEANS = "* The 95% interval of the change from the run's first method excludes zero."


def side_by_side_latex(runs: SideBySide) -> str:
    """A heading spans each benchmark's columns, and a horizontal rule separates the models."""
    spans = ["", ""]
    rules = []
    start = 3
    for group, columns in itertools.groupby(runs.columns, lambda column: column.group):
        width = len(list(columns))
        spans.append(rf"\multicolumn{{{width}}}{{c}}{{{escape(group)}}}")
        rules.append(rf"\cmidrule(lr){{{start}-{start + width - 1}}}")
        start += width
    headings = ["Model", "Method", *(escape(column.title) for column in runs.columns)]
    lines = [_line(spans), " ".join(rules), _line(headings)]
    table = runs.table()
    for row in table.rows:
        lines += [r"\midrule"] * bool(row[0].text) + [_line(map(_cell, row))]
    return _tabular(table, lines, runs.notes)


def table_latex(table: Table, notes: Sequence[str]) -> str:
    lines = [_line(map(escape, table.columns)), r"\midrule", *(_line(map(_cell, r)) for r in table.rows)]
    return _tabular(table, lines, [*notes, table.title])


def _cell(cell: Cell) -> str:
    detail = rf" {{\scriptsize {escape(cell.detail)}}}" if cell.detail else ""
    # The mark hangs into the margin, so that the digits of a column stay in line.
    mark = (MARK if detail else rf"\rlap{{{MARK}}}") if cell.tone else ""
    return escape(cell.text) + mark + detail


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _tabular(table: Table, lines: Sequence[str], notes: Sequence[str]) -> str:
    alignment = "l" * table.text_columns + "r" * (len(table.columns) - table.text_columns)
    opening = rf"\begin{{tabular}}{{{alignment}}}"
    body = "\n".join([opening, r"\toprule", *lines, r"\bottomrule", r"\end{tabular}"])
    engine = ", and XeLaTeX or LuaLaTeX" if needs_unicode_engine(body) else ""
    comments = [rf"Needs \usepackage{{booktabs}}{engine}.", *notes, MARK_MEANS * (MARK in body)]
    return "\n".join([*(f"% {' '.join(comment.split())}" for comment in comments if comment), body, ""])
