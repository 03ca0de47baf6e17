import csv
import io
import re
import subprocess
import sys
import warnings

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

import vlmcd
from tests.saved import ASK_FILE, CAPTION_FILE, MARKUP, saying
from vlmcd import VlmcdError
from vlmcd.examples import stored_case
from vlmcd.methods.table import METHODS
from vlmcd.render.export import FORMATS, export_bytes
from vlmcd.render.figure import draw, fonts

BOTH = pytest.mark.parametrize("path", [ASK_FILE, CAPTION_FILE], ids=["ask", "caption"])


def table(*cases):
    return list(csv.DictReader(io.StringIO(export_bytes(cases, "csv").data.decode("utf-8-sig"), newline="")))


def drawn_texts(case):
    """The figure's texts, after a check that none leaves the sheet or is too small for print."""
    figure, _ = draw(case)
    figure.set_dpi(300)
    renderer, texts = FigureCanvasAgg(figure).get_renderer(), figure.axes[0].texts
    for text in texts:
        box = text.get_window_extent(renderer)
        assert box.x0 > -12 and box.x1 < figure.bbox.x1 + 12 and box.y0 > -12, text
        assert text.get_fontsize() >= 6.5
    return [text.get_text() for text in texts]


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
    assert len(re.findall(rb"/Type /Page\b", export_bytes(cases, "pdf").data)) == 2
    assert {row["case"] for row in table(*cases)} == {"1", "2"}
    for some, name, words in (
        (cases, "a.png", "one case"),
        (cases, "a.doc", "must end"),
        ([], "a.pdf", "no case"),
    ):
        with pytest.raises(VlmcdError, match=words):
            vlmcd.export(some, tmp_path / name)


def test_the_table_and_the_figure_hold_the_numbers():
    case = stored_case("ask")
    rows, texts = table(case), drawn_texts(case)
    views = [row for row in rows if row["row"] == "view"]
    assert [(row["view"], float(row["l2"])) for row in views] == [(v.name, v.distance) for v in case.views]
    assert [row["view"] for row in views if row["selected"] == "True"] == [case.selected]
    chosen = [int(row["token_id"]) for row in rows if row["chosen"] == "True" and row["variant"] == "vscode"]
    assert chosen == case.contrasted.tokens
    assert {case.answer, case.plain_answer, "selected", *(f"{v.distance:.3f}" for v in case.views)} <= set(
        texts
    )


@pytest.mark.parametrize("method", ["plain", "cutoff", "icd", "vscode-e", *({"zoom"} & set(METHODS))])
def test_every_kind_of_method_fits_the_sheet(tiny, method):
    case = tiny.ask(Image.new("RGB", (31, 400), "red"), "Long " * 60 + "x" * 200, method, max_new_tokens=40)
    assert {view.name for view in case.views} <= set(drawn_texts(case))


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
    assert [str(warning.message) for warning in caught] == drawn_texts(case)[-1:]
