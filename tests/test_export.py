import csv
import io
import re
import subprocess
import sys
import warnings

import pytest
from PIL import Image

import vlmcd
from tests.figures import drawn_texts
from tests.saved import ASK_FILE, CAPTION_FILE, MARKUP, saying
from tests.test_commands import run as run
from vlmcd import VlmcdError
from vlmcd.examples import stored_case
from vlmcd.render.export import FORMATS, export_bytes
from vlmcd.render.figure import fonts

BOTH = pytest.mark.parametrize("path", [ASK_FILE, CAPTION_FILE], ids=["ask", "caption"])


def table(*cases):
    return list(csv.DictReader(io.StringIO(export_bytes(cases, "csv").data.decode("utf-8-sig"), newline="")))


def test_the_command_writes_every_format_without_a_model(tmp_path):
    program = f"""
import sys
from vlmcd.cli import app
for kind in {FORMATS}:
    app(["export", sys.argv[1], "--out", f"case.{{kind}}"], standalone_mode=False)
assert not {{"transformers", "gradio", "matplotlib.pyplot"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program, ASK_FILE], cwd=tmp_path, check=True)
    assert Image.open(tmp_path / "case.png").width == 2100
    assert all("Is it red?" in (tmp_path / name).read_text("utf-8") for name in ("case.html", "case.csv"))
    pdf = (tmp_path / "case.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf  # real text, in fonts that publishers take


def test_several_cases_share_a_file(tmp_path):
    cases = [vlmcd.open_case(ASK_FILE), vlmcd.open_case(CAPTION_FILE)]
    page = vlmcd.export(cases, tmp_path / "index.HTML", "Week 3").read_text("utf-8")
    assert page.count("<article") == 2 and "<title>Week 3</title>" in page
    assert len(re.findall(rb"/Type /Page\b", export_bytes(cases, "pdf").data)) == 1
    assert {row["case"] for row in table(*cases)} == {"1", "2"}
    for some, name, words in (
        (["a.zip"], "a.png", "not str"),
        (cases, "a.doc", "must end"),
        ([], "a.pdf", "no case"),
    ):
        with pytest.raises(VlmcdError, match=words):
            vlmcd.export(some, tmp_path / name)


@pytest.mark.parametrize("kind", ["csv", "html"])
def test_the_command_names_each_file_and_skips_a_bad_one(run, tmp_path, kind):
    case = vlmcd.annotate(vlmcd.open_case(ASK_FILE), author="A student", notes="Their notes")
    paths = [vlmcd.save_case(case, tmp_path / name) for name in ("ada/case.zip", "ben/case.zip")]
    (tmp_path / "bad.zip").write_text("no zip")
    status, _, message = run(
        "export", paths[0], tmp_path / "bad.zip", paths[1], "--out", tmp_path / f"a.{kind}"
    )
    assert status == 1 and "Skipped: bad.zip is damaged" in message and "without 1 of the files" in message
    written = (tmp_path / f"a.{kind}").read_text("utf-8")
    assert all(words in written for words in ("ada/case.zip", "ben/case.zip", "A student", "Their notes"))
    assert tmp_path.name not in written


@pytest.mark.parametrize("name", ["ask", "caption"])
def test_120_cases_would_make_under_30_mb_of_html(name):
    fewer, more = (len(export_bytes([stored_case(name)] * count, "html").data) for count in (7, 8))
    assert fewer + (120 - 7) * (more - fewer) < 30e6


@pytest.mark.parametrize("kind", ["csv", "html", "tex"])
def test_exports_show_earlier_turns(kind):
    case = stored_case("ask").model_copy(update={"history": (("Who is it?", "A pilot."),)})
    written = export_bytes([case], kind, **({"panels": "texts"} if kind == "tex" else {})).data.decode()
    assert "Who is it?" in written and "A pilot." in written


def test_the_table_and_the_figure_hold_the_numbers():
    case = stored_case("ask")
    rows, texts = table(case), drawn_texts(case)
    views = [row for row in rows if row["row"] == "view"]
    assert [(row["view"], float(row["l2"])) for row in views] == [(v.name, v.distance) for v in case.views]
    assert [row["view"] for row in views if row["selected"] == "True"] == [case.selected]
    chosen = [int(row["token_id"]) for row in rows if row["chosen"] == "True" and row["variant"] == "vscode"]
    assert {(row["model"], row["truth"], row["outcome"], row["approximate"]) for row in rows} == {
        (case.model.id, "yes", "fixed", str(case.model.approximate))
    }
    assert [(row["judged"], row["alpha"]) for row in rows[:2]] == [("wrong", "1.0"), ("right", "1.0")]
    assert chosen == case.contrasted.tokens
    assert {case.answer, case.plain_answer, "selected", *(f"{v.distance:.3f}" for v in case.views)} <= set(
        texts
    )


@BOTH
def test_markup_stays_text(path):
    case = saying(MARKUP, path)
    page = export_bytes([case], "html", MARKUP).data.decode()
    assert "<img src=x" not in page and "&lt;img src=x" in page and page.count("</script>") == 2
    assert MARKUP in drawn_texts(case)
    assert (
        export_bytes([case], "png").data and export_bytes([case], "pdf").data
    )  # as maths, it would not parse
    assert table(case)[0]["title"] == MARKUP


@pytest.mark.parametrize("text", ["=1+1", " +1", "-2", "@SUM(A1)", "\t=1", "\r=1"])
def test_a_spreadsheet_finds_no_formula(text):
    rows = table(saying(text))
    assert rows[0]["title"] == rows[-1]["token"] == f"'{text}"
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row.values())


def test_another_script_uses_another_installed_font(tmp_path):
    """Of the fonts that come with Matplotlib, only STIX has this kana."""
    assert fonts.family_with("の") not in (None, fonts.family_with("a"))
    with warnings.catch_warnings(action="error", category=UserWarning):
        vlmcd.export(saying("の Ελλάδα мир שלום"), tmp_path / "case.pdf")


def test_a_character_that_no_font_has_is_named(tmp_path):
    case = saying("before \U0003fffd after")
    with pytest.warns(UserWarning, match=r"No installed font can draw U\+3FFFD") as caught:
        vlmcd.export(case, tmp_path / "case.png")
    with pytest.warns(UserWarning):
        assert str(caught[0].message) in drawn_texts(case)
