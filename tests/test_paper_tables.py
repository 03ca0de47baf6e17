"""Reports in a notebook, side by side, and in LaTeX."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from vlmcd import VlmcdError
from vlmcd.cli import app
from vlmcd.evaluate.reports.latex import side_by_side_latex
from vlmcd.evaluate.reports.report import open_report, shipped_reports
from vlmcd.evaluate.reports.side_by_side import Column, side_by_side
from vlmcd.evaluate.runs.folder import Cost
from vlmcd.evaluate.runs.model_scores import MeasureNote

HOSTILE = "50%_a&b <img src=x> $\\input{x}$\n#1"


@pytest.fixture(scope="module")
def shipped():
    reports = {name: open_report(file) for name, file in shipped_reports().items()}
    return {name: each.model_copy(update={"own_title": ""}) for name, each in reports.items()}


def changed(report, model=None, **setup):
    setup["model"] = report.setup.model.model_copy(update=model or {})
    return report.model_copy(update={"setup": report.setup.model_copy(update=setup)})


def printed(*arguments):
    return CliRunner().invoke(app, ["report", *arguments], catch_exceptions=False).stdout


def test_a_report_is_brief_and_tidy_in_python(shipped):
    report = changed(shipped["pope"], {"id": HOSTILE})
    assert len(repr(report)) < 1000 and str(report) == repr(report) and "Accuracy" in repr(report)
    html = report._repr_html_()
    assert "Zoom" in html and not re.search("<script|<img|https?://", html)
    frame = report.to_pandas().set_index(["arm", "category", "metric", "baseline"])
    zoom = next(result for result in report.results if result.arm.name == "zoom")
    line = frame.loc["zoom", "total", "accuracy", "plain"]
    assert frame.index.is_unique and line["value"] == zoom.total["accuracy"]
    assert tuple(line[["difference", "low", "high"]]) == zoom.against["plain"].total["accuracy"]


def test_benchmarks_go_across_and_models_down(shipped):
    runs = {"a": shipped["pope"], "b": shipped["mme"], "c": changed(shipped["pope"], {"id": "org/other"})}
    together = side_by_side(runs, ["accuracy", "score"])
    assert together.columns == [Column("POPE", "accuracy"), Column("MME", "accuracy"), Column("MME", "score")]
    first, other = together.blocks.values()
    assert first["Plain"][Column("MME", "score")].text == f"{shipped['mme'].results[0].total['score']:.1f}"
    assert list(other["Zoom"]) == [Column("POPE", "accuracy")]
    assert other["Zoom"][Column("POPE", "accuracy")].tone == "better"


def test_runs_that_differ_never_share_a_cell_a_row_or_a_column(shipped):
    pope, mme = shipped["pope"], shipped["mme"]
    assert len(side_by_side({"a": pope, "b": pope}).blocks) == 2
    stronger = changed(mme, settings=mme.setup.settings.changed(alpha=2))
    assert ["alpha=2" in name for name in side_by_side({"a": pope, "b": stronger}).blocks] == [False, True]
    for model in ({"id": f"other/{pope.setup.model.id.split('/')[1]}"}, {"revision": "other"}):
        assert len(side_by_side({"a": pope, "b": changed(mme, model)}).blocks) == 2
    groups = {c.group for c in side_by_side({"a": pope, "b": changed(pope, questions="other")}).columns}
    assert groups == {"POPE (a)", "POPE (b)"}


def test_two_judges_get_two_columns_and_two_adapters_of_one_name_two_rows(shipped):
    captions = shipped["captions"]
    judged = {
        by: captions.model_copy(
            update={"measures": [MeasureNote(name="x", metrics=("cider",), by=by, note="")]}
        )
        for by in "ab"
    }
    titles = [column.title for column in side_by_side(judged, ["cider"], changes=True).columns]
    assert titles == ["CIDEr (a)", "Change", "CIDEr (b)", "Change"]
    retrained = captions.setup.adapter.model_copy(update={"digest": "other"})
    runs = {"a": captions, "b": changed(captions, adapter=retrained, questions="other")}
    assert len(side_by_side(runs).blocks) == 2


def test_a_variation_does_not_borrow_its_methods_time(shipped):
    pope = shipped["pope"]
    plain, timed = pope.results[0], {"plain": Cost(seconds=1, peak_bytes=1)}
    tiled = plain.model_copy(update={"arm": plain.arm.model_copy(update={"changes": {"tiling": True}})})
    report = pope.model_copy(update={"results": [plain, tiled], "costs": timed})
    assert [row[2].text for row in side_by_side({"a": report}, ["time"]).table().rows] == ["×1.00", ""]


def test_latex_escapes_text_and_has_as_many_cells_as_columns(shipped):
    runs = {HOSTILE: changed(shipped["mme"], {"id": HOSTILE}), "b": shipped["pope"]}
    latex = side_by_side_latex(side_by_side(runs, categories=True, changes=True))
    comments, _, body = latex.partition("\n\\begin{tabular}{")
    assert all(line.startswith("% ") for line in comments.splitlines())
    assert r"50\%\_a\&b" in body and r"\input" not in body and body.isascii()
    rows = [line for line in body.partition(r"\midrule")[2].splitlines() if line.endswith(r"\\")]
    assert {len(re.split(r"(?<!\\)&", row)) for row in rows} == {body.index("}")}
    assert sum(map(int, re.findall(r"\\multicolumn\{(\d+)", body))) == body.index("}") - 2


def test_the_command_prints_each_form():
    assert "| Model | Method | COCO captions CHAIRi ↓ |" in printed(
        "captions", "--metrics", "CHAIRi", "--markdown"
    )
    assert "MME Score" in printed("pope", "mme") and r"\toprule" in printed("mme", "--latex")
    assert "color & flip" in printed("mme", "--section", "selections", "--latex")
    assert list(json.loads(printed("pope", "mme", "--json"))) == ["pope", "mme"]
    with pytest.raises(VlmcdError, match="No run has a metric called 'capture'"):
        printed("pope", "--metrics", "capture")


def documented_commands(folder):
    """The arguments of every command in the papers' tables, as bash expands them."""
    page = (Path(__file__).parents[1] / "docs" / "papers.md").read_text("utf-8")
    blocks = re.findall(r"```sh\n(.*?)```", page, re.S)
    script = "\n".join(["set -eu", r"vlmcd() { printf '%s\t' " '"$@"; echo; }', *blocks])
    lines = subprocess.run(
        ["bash", "-c", script], cwd=folder, capture_output=True, text=True, check=True
    ).stdout
    return [line.split("\t")[:-1] for line in lines.splitlines()]


@pytest.mark.skipif(not shutil.which("bash"), reason="The commands are for bash.")
def test_the_papers_commands_have_only_options_that_exist(tmp_path):
    commands, found = typer.main.get_command(app).commands, documented_commands(tmp_path)
    assert len(found) > 50
    for name, *arguments in found:
        assert commands[name].make_context(name, arguments).params
