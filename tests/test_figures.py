import html
import io
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib
import pytest
from PIL import Image
from typer.testing import CliRunner

import vlmcd
from tests.figures import drawn_texts, words
from tests.saved import ASK_FILE, CAPTION_FILE, MARKUP, saying
from vlmcd import VlmcdError
from vlmcd.cases.explanations import Claim, Hidden, WordMap
from vlmcd.cases.types import Revision
from vlmcd.cli import app
from vlmcd.examples import stored_case
from vlmcd.render.figure.sheet import PrintFigure
from vlmcd.render.html import render_case
from vlmcd.render.study import PANELS, study
from vlmcd.settings import COMMON_SETTINGS, SAMPLING_SETTINGS, MethodSettings, Settings


def runs(cases, **options):
    """For each title, its marked words."""
    (section,) = study(cases, **options).sections
    return {p.title: [(run.text, run.kind) for run in p.runs if run.kind] for p in section.passages}


def written(text, sentence):
    pieces = [f" {word}" for word in sentence.split()]
    step = text.steps[0]
    steps = []
    for piece in pieces:
        chosen = step.candidates[0].model_copy(update={"id": sum(piece.encode()), "text": piece})
        steps.append(step.model_copy(update={"token": chosen.id, "text": piece, "candidates": (chosen,)}))
    return text.model_copy(update={"steps": tuple(steps), "ended": True})


def answering(plain, contrasted, truth=""):
    case = stored_case("ask")
    texts = {"plain": written(case.plain, plain), "contrasted": written(case.contrasted, contrasted)}
    return case.model_copy(update={**texts, "truth": truth})


@pytest.mark.parametrize("width", [2.5, 7])
def test_cases_of_every_kind_share_one_figure(width):
    cases = [stored_case(name) for name in ("ask", "zoom", "prior-0", "caption")]
    text = words(cases, width, panels=list(PANELS), reference=["", "", "", "A man films."])
    assert all(f"({letter}) “{case.prompt[:12]}" in text for letter, case in zip("abcd", cases, strict=True))
    assert "Reference A man films." in text and "Picture (a) (c): NASA" in text


@pytest.mark.parametrize(("width", "tokens"), [(3.3, 20), (7, 1)])
def test_methods_stand_side_by_side(tiny, width, tokens):
    picture, question = Image.new("RGB", (31, 400), "red"), "Long " * 60 + "x" * 200
    cases = tiny.compare(picture, question, ["plain", "cutoff", "icd", "m3id"], max_new_tokens=tokens)
    cases += [tiny.ask(picture, question, "icd", alpha=0.5, max_new_tokens=1)]
    text = words(cases, width, panels=list(PANELS))
    assert text.count("x" * 20) <= 10 and "confused" in text and "α = 0.5" in text
    assert len(study(cases[:4]).sections[0].passages) == 4  # the plain answer stands once
    assert "confused objects detector" in words(cases[2], width)


@pytest.mark.parametrize("width", [3.3, 7])
@pytest.mark.parametrize("names", [("ask", "zoom", "caption"), ("why-0", "why-1", "why-2")], ids="-".join)
def test_a_default_figure_of_three_cases_fits_a_page_and_says_what_it_lacks(names, width):
    cases = [stored_case(name) for name in names]
    with pytest.warns(UserWarning, match="To fit a page"):
        assert vlmcd.figure(cases, width).get_figheight() <= 8.6
        text = words(cases, width)
    assert all(each.text.split()[0] in text for case in cases for each in case.texts.values())
    assert ("selected" if "ask" in names else "With that hidden") in text
    assert vlmcd.figure(cases, width, panels=list(PANELS)).get_figheight() > 9


def test_models_stand_one_below_the_other():
    first = stored_case("caption")
    second = first.model_copy(update={"model": first.model.model_copy(update={"id": "owner/other"})})
    texts = drawn_texts([first, second], variants=["debiased", "base"], panels=["picture", "texts"])
    titles = ["SmolVLM-256M-Instruct", "Debiased", "Base", "other", "Debiased", "Base"]
    assert [text for text in texts if text in {*titles, "EOS blocked"}] == titles


def test_a_long_answer_shows_where_the_texts_part():
    case = answering("The woman is wearing a white helmet today", "The woman is wearing a bright orange suit")
    assert "Where they part: token 6, after “wearing a”" in words(case)
    assert runs([case])["VSCoDe"] == [("The woman is wearing a ", "shared"), ("bright", "parting")]
    (chart,) = (axes for axes in vlmcd.figure(case).axes if axes.legend_)
    assert [label.get_text() for label in chart.get_xticklabels()] == ["bright"]
    same = answering(*["The woman is wearing a white helmet today"] * 2, truth="a space suit")
    assert not any(axes.legend_ for axes in vlmcd.figure(same).axes) and "not judged" in drawn_texts(same)


def test_marks_struck_text_and_denials():
    case = stored_case("caption")
    text = written(case.captions["base"], "A woman, a dog and no cat.")
    text = text.model_copy(update={"revisions": (Revision(at=2, struck=" a bus", note="Doubted"),)})
    case = vlmcd.annotate(case.model_copy(update={"captions": {"base": text}}), objects="person")
    case = vlmcd.mark(vlmcd.mark(case, "woman", False), (0, 1), True)
    marks = [("A", "true"), ("woman", "false"), ("a bus", "struck"), ("dog", "false")]
    assert runs([case]) == {"Base": marks}
    assert {*case.to_pandas("span").text.str.strip()} == {text for text, _ in marks} <= {*drawn_texts(case)}


def doubted():
    case = stored_case("caption")
    span = {"text": "dog", "start": 2, "end": 5}
    hidden = Hidden(probability=0.1, text="A cat.")
    found = WordMap(**span, heat=((0, 0), (0, 1)), probability=0.8, hidden=hidden)
    why = {"maps": (found,), "claims": (Claim(**span, support=0.01),)}
    text = written(case.captions["base"], "A dog runs.").model_copy(update=why)
    return case.model_copy(update={"captions": {"base": text}, "objects": None})


def test_maps_and_doubts_are_in_the_figure_and_the_table():
    case = doubted()
    assert runs([case]) == {"Base": [("dog", "doubtful")]}
    assert "Base: “dog” 80% With that hidden “dog” 10%" in words(case, 3.3)
    pixels = vlmcd.figure(case, panels="maps").axes[0].images[0].get_array().sum(axis=2)
    assert pixels[-9:, -9:].mean() > pixels[:9, :9].mean()
    assert case.to_pandas("map").query("heat == 1")[["x", "y"]].values.tolist() == [[0.75, 0.75]]
    assert case.to_pandas("span")[["mark", "support"]].values.tolist() == [["doubtful", 0.01]]


def test_a_plug_ins_case_exports_where_it_is_not_installed(tmp_path):
    case = stored_case("ask")
    case = case.model_copy(
        update={"method": "mine", "about": case.about.model_copy(update={"title": "Mine"})}
    )
    case = vlmcd.open_case(vlmcd.save_case(case, tmp_path / "a.zip"))
    assert "Mine" in drawn_texts(case, panels="texts") and "Mine" in case._repr_html_()
    assert all(vlmcd.export(case, tmp_path / f"a.{kind}").exists() for kind in ("csv", "html"))


def test_every_label_says_what_ran():
    case = stored_case("caption")
    assert "adapter" in words(case) and "no repeated 3-grams" in words(case)
    beams = case.model_copy(update={"settings": case.settings.changed(beams=5)})
    text = words(beams, variants="base")
    assert "adapter" not in text and "5 beams" in text and "greedy" not in text
    assert "L2" not in words(stored_case("zoom")) and "α" not in words(stored_case("zoom"))
    rough = case.model_copy(
        update={"model": case.model.model_copy(update={"arithmetic": "int8 encoder", "approximate": True})}
    )
    text = words(vlmcd.annotate(rough, notes="Mine"), panels="texts")
    assert "approximate" in text and case.credit in text and "seed" not in text


def another_value(name):
    """A valid value that is not the default. A new setting of a new type needs an entry here."""
    special = {
        "distance": "kl",
        "views": ("edge",),
        "coreset": ("edge",),
        "boxes": ((0, 0, 1, 1),),
        "rule": "logit",
    }
    default = getattr(Settings(), name)
    if name in special or isinstance(default, str):
        return special.get(name, "Typed words")
    return (
        True
        if isinstance(default, bool)
        else default + 2
        if isinstance(default, int)
        else default * 0.9 + (name == "repetition_penalty")
    )


@pytest.mark.parametrize("name", sorted({*COMMON_SETTINGS, *MethodSettings.model_fields}))
def test_every_setting_that_had_an_effect_is_named(name):
    case = stored_case("ask")
    about = case.about.model_copy(update={"reads": tuple(MethodSettings.model_fields)})
    before = case.settings.changed(sample=name in SAMPLING_SETTINGS)
    cases = [
        case.model_copy(update={"about": about, "settings": settings})
        for settings in (before, before.changed(**{name: another_value(name)}))
    ]
    assert study(cases[:1]).footnotes != study(cases[1:]).footnotes
    assert study(cases[1:]).setup in html.unescape(render_case(cases[1], details=False))
    assert any(shown.passage.setup for shown in study(cases).sections[0].texts)


def test_an_opening_is_drawn_with_the_settings():
    case = stored_case("caption")
    opened = case.model_copy(update={"settings": case.settings.changed(opening="A man")})
    assert "forced opening “A man”" in words(opened, panels=["picture", "settings"])


def test_the_figure_keeps_its_size_and_fonts_under_a_users_settings():
    with matplotlib.rc_context({"savefig.bbox": "tight", "pdf.fonttype": 3, "text.usetex": True}):
        figure, png, pdf = vlmcd.figure(vlmcd.open_case(ASK_FILE), width=3.3), io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=100)
        figure.savefig(pdf, format="pdf")
        assert matplotlib.rcParams["pdf.fonttype"] == 3
    assert (
        isinstance(figure, PrintFigure) and Image.open(png).width == 330 and b"/Type3" not in pdf.getvalue()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 330}, "2.5 to 20 inches"),
        ({"width": "wide"}, "2.5 to 20 inches"),
        ({"panels": "chart"}, "no panel called 'chart'"),
        ({"panels": []}, "at least one panel"),
        ({"panels": "views"}, "nothing to show in: views"),
        ({"reference": ["a", "b"]}, "each of the 1 pictures"),
        ({"variants": "mine"}, "no caption called 'mine'"),
    ],
)
def test_a_bad_layout_is_refused(options, message):
    with pytest.raises(VlmcdError, match=message):
        vlmcd.figure(stored_case("caption"), **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [("x" * 30_000, "too long for a"), ("x\n" * 2000, "200 inches")],
    ids=["long", "high"],
)
def test_a_figure_that_no_page_holds_is_refused(text, message):
    with pytest.raises(VlmcdError, match=message):
        vlmcd.figure(stored_case("caption").model_copy(update={"prompt": text}))


def test_the_command_takes_a_layout(tmp_path):
    options = ["--width", "3.3", "--panels", "picture, texts", "--reference", "A", "--reference", "B"]
    result = CliRunner().invoke(
        app, ["export", str(ASK_FILE), str(CAPTION_FILE), "--out", f"{tmp_path}/a.svg", *options]
    )
    assert result.exit_code == 0 and ElementTree.parse(tmp_path / "a.svg").getroot().get("width") == "237.6pt"


def fragment(folder, width):
    marked = vlmcd.mark(saying(MARKUP + " 50% a_b #1 [x] ~^& é", CAPTION_FILE), "a_b #1", False)
    struck = marked.captions["base"].model_copy(
        update={"revisions": (Revision(at=0, struck="a bus", note=""),)}
    )
    marked = marked.model_copy(update={"captions": marked.captions | {"base": struck}})
    return vlmcd.export(
        [stored_case("ask"), marked], folder / "my figure.tex", "100% true", width=width, panels=list(PANELS)
    )


def test_the_latex_fragment_has_the_words_and_includes_the_drawings(tmp_path):
    (tmp_path / "my figure.pdf").write_text("the paper")
    for width, environment in ((7, "{figure*}"), (3.3, "{figure}")):
        text = fragment(tmp_path, width).read_text("utf-8")
        assert environment in text and r"\vlmcdfalse{a\_b} \vlmcdfalse{\#1}" in text and "NASA" in text
    assert "page=2]{my-figure-drawings.pdf}" in text and (tmp_path / "my-figure-drawings.pdf").exists()
    assert (tmp_path / "my figure.pdf").read_text() == "the paper"
    with pytest.warns(UserWarning, match="XeLaTeX"):
        vlmcd.export(saying("мир"), tmp_path / "other.tex", panels="texts")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdfLaTeX")
def test_the_latex_fragment_compiles(tmp_path):
    paper = r"\documentclass[twocolumn]{article}\usepackage{graphicx,color}\begin{document}%s\end{document}"
    (tmp_path / "paper.tex").write_text(paper % fragment(tmp_path, 7).read_text("utf-8"), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert result.returncode == 0, result.stdout[-1500:]
