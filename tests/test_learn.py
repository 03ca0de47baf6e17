"""The lessons' stored answers, and the overview that opens the Results tab."""

import pytest

from vlmcd.evaluate.reports.report import open_report, shipped_reports
from vlmcd.evaluate.runs.arms import make_arm
from vlmcd.examples import stored_case
from vlmcd.learn.effects import Effect, MethodEffects, baseline_of, effect_charts
from vlmcd.learn.facts import FALSE_PHRASES
from vlmcd.methods.variants import find_variant
from vlmcd.render.pieces import false_objects


@pytest.mark.parametrize(("number", "phrases"), list(enumerate(FALSE_PHRASES)))
def test_the_captions_lesson_quotes_the_stored_captions(number, phrases):
    case = stored_case(f"detail-{number}")
    assert all(any(phrase in caption.text for caption in case.captions.values()) for phrase in phrases)
    assert not any(false_objects(case, name) for name in case.captions)


@pytest.mark.parametrize(
    ("effects", "verdict"),
    [
        ([Effect(3, 1, 5, sign=1), Effect(-1, -3, 1, sign=1)], "Helps"),
        ([Effect(3, 1, 5, sign=-1)], "Hurts"),
        ([Effect(3, 1, 5, sign=-1), Effect(3, 1, 5, sign=1)], "Helps and hurts"),
        ([Effect(2, 0, 4, sign=1), Effect(0, 0, 0, sign=1)], "No clear effect"),
    ],
)
def test_only_an_interval_that_leaves_out_zero_decides_a_verdict(effects, verdict):
    assert MethodEffects("A method", "Plain", {"run": effects}).verdict == verdict


def test_a_method_on_the_adapters_captions_is_compared_with_those():
    report = open_report(shipped_reports()["captions"])
    base, _, debiased = report.results
    against = dict.fromkeys(["base", "debiased"], debiased.against["base"])
    for name, expected in {"debiased-vcd": debiased, "base-vcd": base}.items():
        arm = make_arm(name, report.setup.settings, {}, find_variant(name))
        assert baseline_of(report, debiased.model_copy(update={"arm": arm, "against": against})) is expected


def test_the_overview_shows_each_methods_own_change():
    reports = {name: open_report(path) for name, path in shipped_reports().items()}
    rows = {row.title: row for chart in effect_charts(reports) for row in chart.rows}
    pope = {result.arm.name: result.total["accuracy"] for result in reports["pope"].results}
    assert rows["VSCoDe"].runs["pope"][0].value == pytest.approx(pope["vscode"] - pope["plain"], abs=0.01)
    assert rows["Debiased"].baseline == "Base"
    assert {"pope", "mme", "captions"} <= {name for row in rows.values() for name in row.runs}
