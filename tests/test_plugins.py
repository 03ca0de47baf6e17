"""A user's own views, rules, methods and contrast pictures."""

import csv
import json
import math
import sys
from pathlib import Path

import pytest
import torch
from PIL import ImageFilter, ImageOps
from typer.testing import CliRunner

import vlmcd
from tests.conftest import random_picture
from tests.reference import Reference
from vlmcd import Settings, VlmcdError
from vlmcd.cases import replay
from vlmcd.cases.file import case_bytes, read_case
from vlmcd.cli import app
from vlmcd.evaluate.runs.arms import caption_arms, question_arms
from vlmcd.methods import AddVector, Contrast, Fork, Method, Rule, Selection, SilenceHeads, States, fixed
from vlmcd.methods.fingerprint import Fingerprint
from vlmcd.methods.plugins import load_plugin, plugins_used
from vlmcd.render.export import export_bytes
from vlmcd.tasks import last
from vlmcd.tasks.rerun import rerun

PLUGIN = Path(vlmcd.__file__).parent / "examples" / "plugin.py"
PICTURE, QUESTION, SHORT = random_picture(4), "What is this?", {"max_new_tokens": 6}
EDITED = ImageOps.mirror(PICTURE)
pytestmark = pytest.mark.usefixtures("plugins")


@pytest.fixture(scope="module")
def follows(tiny_folder):
    """Checks a text against a loop over plain transformers."""
    reference = Reference(tiny_folder)

    def check(text, contrast, rule):
        for step, token in enumerate(text.tokens):
            p, other = (
                reference.probabilities(reference.inputs(picture, QUESTION), text.tokens[:step])
                for picture in (PICTURE, contrast)
            )
            assert token == rule(p, other, step).masked_fill(p < 0.1 * p.max(), -math.inf).argmax()
        assert len(text.tokens) == SHORT["max_new_tokens"]

    return check


def subtracted(p, other, step):
    return 2 * p - other


def divided(p, other, step):
    return p**2 / other


def test_a_view_is_a_method_and_a_candidate(tiny, follows):
    vlmcd.register_view("Blur", lambda picture, seed: picture.filter(ImageFilter.GaussianBlur(9)))
    blurred = PICTURE.filter(ImageFilter.GaussianBlur(9))
    follows(tiny.ask(PICTURE, QUESTION, "blur", **SHORT).contrasted, blurred, subtracted)
    follows(
        tiny.caption(PICTURE, "base-blur", prompt=QUESTION, no_repeat_ngram=0, **SHORT).captions["base-blur"],
        blurred,
        subtracted,
    )
    case = tiny.ask(PICTURE, QUESTION, views=["blur", "color"], **SHORT)
    assert [view.name for view in case.views] == ["original", "color", "blur"]
    assert case.selected == max(case.views, key=lambda view: view.distance).name


def test_a_view_gets_a_copy_and_a_seed_for_each_picture_and_is_fitted(tiny):
    seeds = []

    def scribble(picture, seed):
        seeds.append(seed)
        picture.paste("red", (0, 0, 50, 50))
        return picture.convert("LA").resize((7, 300))

    vlmcd.register_view("scribble", scribble)
    cases = [
        tiny.ask(picture, QUESTION, "scribble", max_new_tokens=1) for picture in (PICTURE, PICTURE, EDITED)
    ]
    assert seeds[0] == seeds[1] != seeds[2] and cases[0].image == PICTURE
    assert cases[0].views[1].picture.size == cases[0].views[0].picture.size


def test_any_rule_goes_with_any_selection(tiny, follows):
    vlmcd.register_rule("Turning", lambda original, contrast, step: original.add_(contrast, alpha=step - 3))
    for rule, expected in (("logit", divided), ("turning", lambda p, other, step: p * other ** (step - 3))):
        case = tiny.ask(PICTURE, QUESTION, views="color", rule=rule, **SHORT)
        follows(case.contrasted, ImageOps.invert(PICTURE), expected)
        assert case.about.title == f"VSCoDe, {rule} rule"
        assert case.plain.tokens == tiny.ask(PICTURE, QUESTION, "plain", **SHORT).plain.tokens


def test_a_rule_cannot_bring_back_a_banned_token(tiny):
    vlmcd.register_rule("first", lambda original, contrast, step: torch.zeros_like(original))
    case = tiny.ask(PICTURE, QUESTION, "edge", rule="first", beta=0, no_repeat_ngram=1, max_new_tokens=2)
    assert case.contrasted.tokens == [0, 1]


@pytest.mark.parametrize(
    ("method", "rule"), [("vscode", subtracted), ("vcd", divided), ("focus", subtracted), ("own", subtracted)]
)
def test_a_contrast_picture_takes_the_place_of_the_views(tiny, follows, method, rule):
    case = tiny.ask(PICTURE, QUESTION, method, contrast=EDITED, **SHORT)
    assert [view.name for view in case.views] == ["original", "own"] and case.selected == "own"
    follows(case.contrasted, EDITED, rule)
    opened = read_case(case_bytes(case), "case.zip")
    assert opened.contrast == EDITED and last(rerun(tiny.backend, opened)).answer == case.answer


def test_a_contrast_picture_may_compete_with_other_views(tiny):
    case = tiny.ask(PICTURE, QUESTION, contrast=PICTURE, views=["color", "own"], **SHORT)
    assert ([view.name for view in case.views], case.selected) == (["original", "own", "color"], "color")
    assert replay.replayed(case, "own", case.settings).selected == "own"
    with pytest.raises(VlmcdError, match="give a second one as the contrast"):
        tiny.ask(PICTURE, QUESTION, "own")


def test_registering_again_meets_no_stale_cache(tiny):
    distances = []
    for draw in (ImageOps.invert, lambda picture: picture):
        vlmcd.register_view("mine", lambda picture, seed, draw=draw: draw(picture))
        distances.append(tiny.ask(PICTURE, QUESTION, "mine", max_new_tokens=1).views[1].distance)
    assert distances[0] > 0.01 and distances[1] == pytest.approx(0, abs=1e-5)


FILES = {
    "mine.py": """import vlmcd
class Config:
    angle = 0
def turn(picture, seed):
    import near_helper
    return picture.rotate(Config.angle + near_helper.more())
vlmcd.register_view("turn", turn)
""",
    "near_helper.py": "from far_helper import EXTRA\ndef more(): return EXTRA + 1",
    "far_helper/__init__.py": "from .values import EXTRA",
    "far_helper/values.py": "EXTRA = 5",
}


@pytest.mark.parametrize(
    ("name", "old"), [("mine.py", "= 0"), ("near_helper.py", "+ 1"), ("far_helper/values.py", "= 5")]
)
def test_an_edit_to_any_file_of_a_plug_in_changes_its_fingerprint(tmp_path, monkeypatch, name, old):
    def loaded(folder):
        for file, text in FILES.items():
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(text)
        monkeypatch.syspath_prepend(folder)
        load_plugin(folder / "mine.py")
        return plugins_used("turn", Settings())

    before = loaded(tmp_path / "first")
    assert loaded(tmp_path / "moved") == before
    (tmp_path / "moved" / name).write_text(FILES[name].replace(old, f"{old} + 9"))
    assert plugins_used("turn", Settings()) == before  # the code that runs is still the old one
    load_plugin(tmp_path / "moved" / "mine.py")
    assert plugins_used("turn", Settings()) != before


def test_a_fingerprint_follows_what_the_code_does_and_not_where_it_stands():
    def defined(source, place="cell"):
        names = {"__name__": "__main__"}
        exec(compile(source, place, "exec"), names)
        return Fingerprint(names["view"]).digest()

    source = "import functools, math, torch\nR = 2\nW = torch.ones(2)\n"
    source += "class Base:\n  angle = 4\n  @staticmethod\n  def f(): return 5\n"
    source += "  @property\n  def g(self): return 6\n"
    source += "class Config(Base):\n  @classmethod\n  def h(cls): return 7\nC = Config()\nC.size = 8\n"
    source += (
        "@functools.cache\ndef helper(x): return x + R\nview = lambda x, k=1: helper(x) * W * math.e * C"
    )
    assert defined(source) == defined(f"# moved\n\n{source}\nunused = 3", "other")
    changes = [
        ("R = 2", "R = 3"),
        ("x + R", "x - R"),
        ("k=1", "k=2"),
        ("ones", "zeros"),
        ("math.e", "math.pi"),
        *((digit, "9") for digit in "45678"),
    ]
    assert len({defined(source), *(defined(source.replace(*change)) for change in changes)}) == 11


def test_an_arm_names_only_the_plug_ins_that_have_a_say():
    load_plugin(PLUGIN)
    arms = question_arms(["vscode", "vcd", "spoiled"], Settings(views=["blur"]), [{"rule": "fading"}])
    used = {arm.name: sorted(arm.plugins) for arm in arms}
    assert used["plain"] == used["vcd"] == [] and used["vscode"] == ["view blur"]
    assert used["vcd (rule=fading)"] == ["rule fading"] and "method spoiled" in used["spoiled"]


@pytest.mark.parametrize(
    ("variation", "varied"),
    [
        ({"alpha": 2}, "vscode crop vcd icd crg"),
        ({"beta": 0.5}, "cutoff vscode crop vcd icd m3id"),
        ({"noise_step": 9}, "vscode vcd"),
        ({"crop_side": 0.3}, "vscode crop"),
        ({"distance": "kl"}, "vscode"),
        ({"boxes": [(0, 0, 1, 1)]}, "crg"),
        ({"rule": "logit"}, "vscode crop m3id zoom"),
    ],
)
def test_a_variation_makes_arms_only_for_methods_that_read_it(variation, varied):
    methods = ["vscode", "crop", "vcd", "icd", "crg", "m3id", "halc", "zoom"]
    assert [
        arm.method for arm in question_arms(methods, Settings(), [variation]) if arm.changes
    ] == varied.split()
    captions = caption_arms([f"base-{method}" for method in ("cutoff", *methods)], Settings(), [variation])
    assert [arm.variant.method for arm in captions if arm.changes] == varied.split()


def forever(scene, draft):
    while True:
        yield Fork(0, "Again.")


def editing(edit):
    return Method("M", lambda scene: [Contrast("edited", scene.views["original"], edits=(edit,))])


def test_a_rule_that_reads_taps_is_evaluated_and_shown_but_not_replayed(tiny, photo, tmp_path):
    tap = States((0,))
    rule = Rule(lambda original, contrast, now: original * now.taps["tapped"][tap].norm())
    vlmcd.register_method(
        "mine", Method("M", lambda s: [Contrast("tapped", s.views["edge"], taps=(tap,))], rule)
    )
    case = tiny.ask(PICTURE, QUESTION, "mine", truth="cat", **SHORT)
    assert (
        not replay.can_replay(case) and replay.gains(case, "cat") == {} and export_bytes([case], "html").data
    )
    (tmp_path / "q.jsonl").write_text(
        json.dumps({"image": str(photo), "question": "A cat?", "answer": "yes"})
    )
    report = tiny.evaluate(
        "custom", tmp_path / "q.jsonl", tmp_path / "run", methods="mine", cost=False, **SHORT
    )
    assert report.results[-1].title == "M"


FAULTY = {
    "view raises": ("view", lambda picture, seed: 1 / 0, "view 'mine' failed .ZeroDivisionError"),
    "view gives none": ("view", lambda picture, seed: None, "view 'mine' failed .*not a PIL image"),
    "view's arguments": ("view", lambda picture: picture, "view 'mine' failed .TypeError"),
    "rule's shape": ("rule", lambda original, contrast, step: original[:3], "rule 'mine' failed .*shape"),
    "rule's NaN": ("rule", lambda original, contrast, step: original * math.nan, "rule 'mine' failed .*NaN"),
    "rule's +inf": ("rule", lambda original, contrast, step: original.exp() / 0, "rule 'mine' failed .*inf"),
    "rule's -inf": ("rule", lambda original, contrast, step: original - math.inf, "failed .*every token"),
    "rule overflows": ("rule", lambda original, contrast, step: original.double() * 1e99, "failed .*inf"),
    "view exits": ("view", lambda picture, seed: sys.exit(0), "view 'mine' failed .SystemExit"),
    "contrasts": (
        "method",
        Method("M", lambda scene: [Contrast("a", scene.picture)]),
        "method 'mine' failed",
    ),
    "no selection": ("method", Method("M", fixed("edge", "flip")), "method 'mine' failed .*select"),
    "selection": (
        "method",
        Method("M", fixed("edge"), select=Selection(lambda now: "x")),
        "method 'mine' failed",
    ),
    "its rule": (
        "method",
        Method("M", fixed("edge"), Rule(lambda *_: {}["k"])),
        "method 'mine' failed .KeyError",
    ),
    "its edit": ("method", editing(AddVector((0,), (1.0, 2.0))), "method 'mine' failed .RuntimeError"),
    "a list in its edit": ("method", editing(SilenceHeads((0,), [1])), "method 'mine' failed .*unhashable"),
    "its cutoff": ("method", Method("M", cutoff=lambda now: now.original > 1e9), "failed .*kept no token"),
    "endless": ("method", Method("M", revise=forever), "M went back too often"),
}


@pytest.mark.parametrize(("kind", "plugin", "message"), FAULTY.values(), ids=FAULTY)
def test_a_fault_names_its_plug_in(tiny, kind, plugin, message):
    getattr(vlmcd, f"register_{kind}")("mine", plugin)
    options = {"method": "edge", "rule": "mine"} if kind == "rule" else {"method": "mine"}
    with pytest.raises(VlmcdError, match=message):
        tiny.ask(PICTURE, QUESTION, max_new_tokens=2, **options)


@pytest.mark.parametrize("name", ["edge", "vcd", "original", "base", "a b", "<b>", "", None])
def test_a_name_must_be_plain_and_not_ours(name):
    with pytest.raises(VlmcdError, match="name"):
        vlmcd.register_view(name, lambda picture, seed: picture)


@pytest.mark.parametrize(
    "source", ["\n1 / 0", "def (", "\nraise SystemExit('no')", "import vlmcd\nvlmcd.register_rule('a', 1)"]
)
def test_a_file_that_fails_is_named(tmp_path, source):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(VlmcdError, match=r"^The plug-in (mine\.py|rule 'a')[^\n]*\.$"):
        load_plugin(tmp_path / "mine.py")


def test_the_documented_plug_in_runs_through_the_commands(tiny, photo, tmp_path, monkeypatch, plugins):
    source = PLUGIN.read_text()
    assert len(source.splitlines()) < 25 and source in (PLUGIN.parents[2] / "docs/plugins.md").read_text()
    monkeypatch.setattr(vlmcd, "load", lambda *_, **__: tiny)

    def run(*arguments):
        plugins()  # each command starts without it
        result = CliRunner().invoke(
            app, [*map(str, arguments), "--plugin", str(PLUGIN), "--json"], catch_exceptions=False
        )
        return json.loads(result.stdout)

    short, saved = ("--set", "max_new_tokens=3"), tmp_path / "case.zip"
    asked = run("ask", photo, QUESTION, "--method", "spoiled", "--rule", "fading", "--save", saved, *short)
    assert [view["name"] for view in asked["views"]] == ["original", "grey", "top half", "careless"]
    assert run("rerun", saved, "--model", "tiny")["same_tokens"]
    assert list(run("caption", photo, "--variants", "base-spoiled,base-blur", *short)["captions"]) == [
        "base-spoiled",
        "base-blur",
    ]
    EDITED.save(tmp_path / "edited.png")
    assert run("ask", photo, QUESTION, "--contrast", tmp_path / "edited.png", *short)["selected"] == "own"
    (tmp_path / "q.jsonl").write_text(
        json.dumps({"image": str(photo), "question": QUESTION, "answer": "cat"})
    )
    options = "--methods", "spoiled,blur", "--rule", "fading", "--style", "free", "--no-cost", *short
    run("eval", "custom", tmp_path / "q.jsonl", "--out", tmp_path / "run", *options)
    with (tmp_path / "run" / "rows.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["arm"]: row["selected"] for row in csv.DictReader(file)}["spoiled"] == asked["selected"]


def test_what_a_plug_in_prints_stays_out_of_the_json(tiny, photo, tmp_path, monkeypatch):
    source = "import vlmcd\nprint('loading')\nvlmcd.register_view('loud', lambda p, s: print('drawing') or p)"
    (tmp_path / "loud.py").write_text(source)
    monkeypatch.setattr(vlmcd, "load", lambda *_: tiny)
    options = ["--plugin", tmp_path / "loud.py", "--method", "loud", "--set", "max_new_tokens=1", "--json"]
    result = CliRunner().invoke(app, ["ask", str(photo), QUESTION, *map(str, options)])
    assert json.loads(result.stdout)["selected"] == "loud"
    assert result.stderr.split() == ["loading", "drawing"]


def test_its_cases_open_and_export_where_it_is_not_installed(tiny, plugins):
    load_plugin(PLUGIN)
    asked = tiny.ask(PICTURE, QUESTION, "spoiled", rule="fading", views=["blur"], truth="cat", **SHORT)
    saved = [case_bytes(case) for case in (asked, tiny.caption(PICTURE, ["base", "base-spoiled"], **SHORT))]
    plugins()
    cases = [read_case(data, "case.zip") for data in saved]
    assert cases[0].contrasted == asked.contrasted and not replay.can_replay(cases[0])
    page = export_bytes(cases, "html").data.decode()
    assert "Spoiled, fading rule" in page and "Base + Spoiled" in page and "do not look closely" in page
    assert all(export_bytes(cases, kind).data for kind in ("pdf", "csv"))
    with pytest.raises(VlmcdError, match="no method called 'spoiled'"):
        last(rerun(tiny.backend, cases[0]))
