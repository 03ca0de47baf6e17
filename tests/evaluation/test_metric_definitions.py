"""A metric is declared once, and its direction decides what is called better."""

from dataclasses import replace
from pathlib import Path

import pytest

from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.evaluate.items import Answer, Item
from vlmcd.evaluate.metrics.definitions import METRICS, Metric
from vlmcd.evaluate.metrics.scoring import summarise
from vlmcd.evaluate.reports.report import open_report, shipped_reports
from vlmcd.evaluate.reports.tables import difference


@pytest.mark.parametrize(
    ("better", "rise", "fall"),
    [("higher", "better", "worse"), ("lower", "worse", "better"), ("neither", "different", "different")],
)
def test_a_metrics_direction_decides_what_is_better(monkeypatch, better, rise, fall):
    monkeypatch.setitem(METRICS, "new", Metric("new", "New", better, "A new one.", digits=2))
    cells = [difference("new", interval) for interval in [(2, 1, 3), (-2, -3, -1), (1, -1, 3)]]
    assert [cell.tone for cell in cells] == [rise, fall, ""]
    assert cells[0].full == "+2.00 [+1.00, +3.00]"


def test_an_unknown_metric_in_a_stored_report_is_never_better():
    assert difference("error_rate", (2, 1, 3)).tone == "different"


def test_a_scorer_cannot_return_an_undeclared_metric():
    benchmark = replace(BENCHMARKS["custom"], metrics=lambda counts: {"error_rate": counts["right"]})
    answer = Answer(Item("0", "a.png", Path("a.png"), "Which?", "all", ("dog",)), "cat")
    with pytest.raises(LookupError, match=r"'error_rate' in .*definitions\.py"):
        summarise(benchmark, [answer])


def test_headlines_and_shipped_reports_use_declared_metrics():
    names = {name for benchmark in BENCHMARKS.values() for name in benchmark.headline}
    names.update(*(open_report(path).results[0].total for path in shipped_reports().values()))
    assert names <= METRICS.keys()
