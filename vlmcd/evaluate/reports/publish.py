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
from vlmcd.evaluate.runs.finished import FinishedRun
from vlmcd.evaluate.runs.folder import PAGE, REPORT, ROWS, SCORES, RunFolder
from vlmcd.evaluate.runs.pressure import KINDS
from vlmcd.render.table import as_cell

ROW_COLUMNS = (
    *("item", "picture", "category", "question", "truth", "arm", "seed", "answer", "parsed", "score"),
    *("ended", "selected", "distance", "margin", "applied", "precision"),
)


def publish(folder: RunFolder, benchmark: Benchmark, items: Sequence[Item]) -> Report:
    finished = FinishedRun.read(folder, benchmark, items)
    report = build_report(finished)
    folder.write_output(REPORT, report.model_dump_json().encode())
    folder.write_output(SCORES, figures_csv(report))
    folder.write_output(PAGE, report_page(report).encode())
    folder.write_output(ROWS, _rows_csv(finished))
    return report


def _as_csv(*cells: object) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerow(map(as_cell, cells))
    return buffer.getvalue().removesuffix("\r\n")


def _rows_csv(finished: FinishedRun) -> Iterator[bytes]:
    """Yields one arm at a time. A run may have a million rows, so repeated cells are quoted only once."""
    kinds = KINDS if finished.run.setup.pressure else ()
    yield f"{_as_csv(*ROW_COLUMNS, *(f'when_{kind}' for kind in kinds))}\r\n".encode("utf-8-sig")
    questions = [_as_csv(i.id, i.picture, i.category, i.prompt, " | ".join(i.truth)) for i in finished.asked]
    shared = functools.lru_cache(maxsize=10_000, typed=True)(_as_csv)
    precision = finished.run.setup.model.label
    for name, rows in finished.rows.items():
        lines = (
            f"{question},{shared(name, row.seed, row.text, *verdict, row.ended, row.selected)},"
            f"{'' if row.distance is None else row.distance},{'' if row.margin is None else row.margin},"
            f"{shared(row.applied, precision, *map((row.pressed or {}).get, kinds))}\r\n"
            for question, row, verdict in zip(questions, rows, finished.verdicts[name], strict=True)
        )
        yield "".join(lines).encode(errors="replace")
