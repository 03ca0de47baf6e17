"""What a report says, in each of its forms."""

import itertools
import json
from pathlib import Path

import pytest

from tests.evaluation.conftest import HOSTILE, command
from vlmcd import Settings, VlmcdError
from vlmcd.adapters.format import Adapter, shipped_adapters
from vlmcd.evaluate import runner
from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.metrics.definitions import METRICS
from vlmcd.evaluate.reports.analysis import build_report
from vlmcd.evaluate.reports.charts import LABEL_SIZE, PLOT_SIZE, charts
from vlmcd.evaluate.reports.files import markdown
from vlmcd.evaluate.reports.page import report_html
from vlmcd.evaluate.reports.report import open_report, shipped_reports
from vlmcd.evaluate.reports.sections import sections
from vlmcd.evaluate.reports.sentences import verdict
from vlmcd.evaluate.runs.arms import caption_arms
from vlmcd.evaluate.runs.finished import FinishedRun
from vlmcd.evaluate.runs.folder import RunFolder
from vlmcd.evaluate.runs.journal import Completion, JournalLine, append


def test_every_form_of_a_report_keeps_text_as_text(run):
    report = open_report(run).model_copy(update={"title": HOSTILE, "skipped": {"a|b": HOSTILE}})
    assert HOSTILE not in report_html(report) and "&lt;img" in report_html(report)
    assert r"| a\|b | \<img" in markdown(report)
    assert "| VSCoDe |" in command("report", run, "--markdown")
    assert "Net change by view" in command("report", run)


def test_labels_say_what_ran(asked, tiny, data, tmp_path, monkeypatch):
    adapter = shipped_adapters()[0]
    monkeypatch.setattr(runner, "shipped_adapter", lambda _: adapter)
    monkeypatch.setattr(Adapter, "fits", lambda *_: True)
    monkeypatch.setattr(
        tiny.backend, "info", tiny.info.model_copy(update={"arithmetic": "int8 encoder", "approximate": True})
    )
    (file := tmp_path / "truth.csv").write_text("image,caption\n0.png,A dog.\n")
    options = (
        "--preset",
        "paper",
        "--set",
        "max_new_tokens=2",
        "--variants",
        "base",
        "--out",
        tmp_path / "run",
    )
    command("eval", "captions", file, "--images", data, *options, "--title", "Dogs", "--note", "Tuned here.")
    printed = command("eval", "captions", file, "--images", data, *options)
    report = open_report(tmp_path / "run")
    forms = [command("report", tmp_path / "run", form) for form in ("--markdown", "--latex", "--json")]
    for text in [printed, report_html(report), *forms]:
        assert "approximate" in text and "Tuned here." in text
        assert "greedy" not in text.lower() and adapter.name not in text
    assert "<h2>Dogs</h2>" in report_html(report) and "beam search with" in printed
    for name in ("report.csv", "rows.csv"):
        assert (tmp_path / "run" / name).read_text().endswith("approximate: int8 encoder\n")


def test_debiased_is_compared_with_blocked_directly(run, tmp_path):
    folder, source = RunFolder(tmp_path), RunFolder(run)
    arms = caption_arms(["blocked", "debiased"], Settings())
    setup = source.run().setup.model_copy(update={"benchmark": "captions", "style": None, "seeds": (0,)})
    folder.begin(source.run().model_copy(update={"setup": setup, "arms": arms}), source.sources())
    items = [Item(str(n), str(n), run, "", "all", ("a dog",), objects=frozenset({"dog"})) for n in range(40)]
    invented = {"base": 0, "blocked": 20, "debiased": 8}
    rows = [
        Completion(str(n), arm, 0, "A dog" + " and a cat" * (n < count), True)
        for arm, count in invented.items()
        for n in range(40)
    ]
    append(tmp_path, 0, JournalLine(rows=rows))
    report = build_report(FinishedRun.read(folder, BENCHMARKS["captions"], items))
    change = report.results[-1].against["blocked"]
    assert (change.total["chair_s"][0], change.fixed, change.broken) == (-30, 12, 0)
    assert "Debiased against EOS blocked: CHAIRs is clearly better (−30.0)" in verdict(report)
    page = report_html(report)
    assert "Against EOS blocked" in page and page.count(METRICS["chair_s"].meaning) == 1


@pytest.mark.parametrize("name", ["pope", "captions"])
def test_a_charts_labels_do_not_cover_each_other(name):
    for figure in charts(open_report(shipped_reports()[name]))["scores"].values():
        (left, right), (bottom, top) = (figure["layout"][axis]["range"] for axis in ("xaxis", "yaxis"))
        boxes = [
            (
                (label["x"] - left) / (right - left) * PLOT_SIZE[0] + label["ax"],
                (top - label["y"]) / (top - bottom) * PLOT_SIZE[1] + label["ay"],
                len(label["text"]) * LABEL_SIZE / 4,  # half of its width
            )
            for label in figure["layout"]["annotations"]
        ]
        assert len(boxes) > 2
        for (x, y, half), (other_x, other_y, other_half) in itertools.combinations(boxes, 2):
            assert abs(x - other_x) > half + other_half or abs(y - other_y) >= LABEL_SIZE


def test_a_method_with_only_one_view_has_no_table_of_selections():
    report = open_report(Path(__file__).parents[1] / "runs" / "format-2")
    assert [result.arm.name for result in report.results[2:4] if result.selections] == ["vscode", "focus"]
    (selections,) = (section for section in sections(report) if section.key == "selections")
    assert [table.title for table in selections.tables] == ["VSCoDe"]


def test_the_verdict_names_only_clear_changes(run):
    report = open_report(run)
    results = report.results[:1]
    for result, interval in zip(report.results[1:], [(1, -1, 3), (4, 2, 6), (-3, -5, -1)], strict=False):
        change = result.against["plain"].model_copy(update={"total": {"accuracy": interval}})
        results.append(result.model_copy(update={"against": {"plain": change}}))
    said = verdict(report.model_copy(update={"results": results}))
    assert "clearly better with VSCoDe (+4.0); and worse with Single view: flip (−3.0)." in said


def test_a_newer_or_damaged_report_gets_one_sentence(run, tmp_path):
    good = json.loads((run / "report.json").read_bytes())
    no_time = {"costs": {"plain": {"seconds": 0, "peak_bytes": 0}}}
    for change, message in [
        ({"format_version": 99}, "newer"),
        ({"results": []}, "damaged"),
        (no_time, "damaged"),
    ]:
        (tmp_path / "report.json").write_text(json.dumps(good | change))
        with pytest.raises(VlmcdError, match=message):
            open_report(tmp_path)


def test_the_shipped_reports_and_one_of_ours_draw(run):
    for path in [run, *shipped_reports().values()]:
        assert "Against" in report_html(open_report(path))
