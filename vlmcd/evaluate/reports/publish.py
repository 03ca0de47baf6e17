"""Writes a finished run's report files."""

import csv
import functools
import io
from collections.abc import Iterator, Sequence

from vlmcd.evaluate.items import Item
from vlmcd.evaluate.metrics.scoring import Benchmark
from vlmcd.evaluate.reports.analysis import build_report
from vlmcd.evaluate.reports.files import figures_csv
from vlmcd.evaluate.reports.page import report_page
from vlmcd.evaluate.reports.report import Report
from vlmcd.evaluate.runs.finished_rows import Answers
from vlmcd.evaluate.runs.folder import REPORT, ROWS, RunFolder
from vlmcd.files import write_atomically
from vlmcd.render.table import as_cell

ROW_COLUMNS = (
    *("item", "picture", "category", "question", "truth", "arm", "seed", "answer", "parsed", "score"),
    *("ended", "selected", "distance", "margin", "applied", "precision"),
)


def publish(folder: RunFolder, benchmark: Benchmark, items: Sequence[Item]) -> Report:
    answers = Answers.read(folder, benchmark, items)
    report = build_report(answers)
    write_atomically(folder.path / REPORT, report.model_dump_json().encode())
    write_atomically(folder.path / "report.csv", figures_csv(report))
    write_atomically(folder.path / ROWS, _rows_csv(answers))
    write_atomically(folder.path / "report.html", report_page(report).encode())
    return report


def _joined(*cells: object) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerow(map(as_cell, cells))
    return buffer.getvalue().removesuffix("\r\n")


def _rows_csv(answers: Answers) -> Iterator[bytes]:
    """An arm at a time. Cells that many rows share are quoted once."""
    yield f"{_joined(*ROW_COLUMNS)}\r\n".encode("utf-8-sig")
    questions = [_joined(i.id, i.picture, i.category, i.prompt, " | ".join(i.truth)) for i in answers.asked]
    shared = functools.lru_cache(maxsize=10_000, typed=True)(_joined)
    precision = answers.run.setup.model.label
    for name, rows in answers.rows.items():
        lines = (
            f"{question},{shared(name, row.seed, row.text, *verdict, row.ended, row.selected)},"
            f"{'' if row.distance is None else row.distance},{'' if row.margin is None else row.margin},"
            f"{shared(row.applied, precision)}\r\n"
            for question, row, verdict in zip(questions, rows, answers.verdicts[name], strict=True)
        )
        yield "".join(lines).encode(errors="replace")
