"""Writes a finished run's report files."""

from collections.abc import Iterator, Sequence

from vlmcd.evaluate.items import Item
from vlmcd.evaluate.metrics.scoring import Benchmark
from vlmcd.evaluate.reports.analysis import Answers, build_report
from vlmcd.evaluate.reports.files import figures_csv, sheet
from vlmcd.evaluate.reports.page import report_page
from vlmcd.evaluate.reports.report import Report
from vlmcd.evaluate.runs.folder import REPORT, RunFolder
from vlmcd.files import write_atomically


def publish(folder: RunFolder, benchmark: Benchmark, items: Sequence[Item]) -> Report:
    answers = Answers.read(folder, benchmark, items)
    report = build_report(answers)
    write_atomically(folder.path / REPORT, report.model_dump_json().encode())
    write_atomically(folder.path / "report.csv", figures_csv(report))
    write_atomically(folder.path / "rows.csv", sheet(_cells(answers)))
    write_atomically(folder.path / "report.html", report_page(report).encode())
    return report


def _cells(answers: Answers) -> Iterator[Sequence[object]]:
    yield (
        *("item", "picture", "category", "question", "truth", "arm", "seed", "answer", "parsed", "score"),
        *("ended", "selected", "distance", "margin", "applied"),
    )
    for name, rows in answers.rows.items():
        for row, verdict in zip(rows, answers.verdicts[name], strict=True):
            item = answers.items[row.item]
            yield (
                *(item.id, item.picture, item.category, item.prompt, " | ".join(item.truth), name, row.seed),
                *(row.text, verdict.parsed, verdict.score),
                *(row.ended, row.selected, row.distance, row.margin, row.applied),
            )
