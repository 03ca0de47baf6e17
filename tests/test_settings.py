"""Settings reach the caches, and a method's own reach the commands, arms and cases."""

import csv
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import vlmcd
from tests.conftest import random_picture
from tests.test_figures import another_value
from vlmcd import Settings, VlmcdError
from vlmcd.cases.file import case_bytes, read_case
from vlmcd.cli import app
from vlmcd.evaluate.runs.arms import question_arms
from vlmcd.methods import Method, Setting
from vlmcd.methods.plugins import load_plugin
from vlmcd.methods.table import METHODS, grouped_methods
from vlmcd.render.export import export_bytes
from vlmcd.settings import OWN_SETTINGS

PLUGIN = Path(vlmcd.__file__).parent / "examples" / "attention_plugin.py"
PICTURE = random_picture(5)
QUESTIONS = ["Is there a train?", "Is there a dog?", "Is there a train?"]
pytestmark = pytest.mark.usefixtures("plugins")


def numbers(case):
    return [
        p for view in case.views for p in (view.distance, view.top[0].probability)
    ] + case.contrasted.tokens


@pytest.mark.parametrize("name", sorted({*Settings.model_fields, *OWN_SETTINGS} - {"beams"}))
def test_no_setting_meets_a_stale_cache(tiny, name):
    method = next((key for key, each in METHODS.items() if name in each.describe(Settings()).reads), "vscode")
    usual = {"max_new_tokens": 2, "sample": True, "boxes": [(0, 0, 0.9, 0.9)]}
    own = OWN_SETTINGS.get(name)
    changed = usual | {
        name: (own.high if own.default < own.high else own.low) if own else another_value(name)
    }
    changed["max_new_tokens"] = min(3, changed["max_new_tokens"])
    tiny.ask(PICTURE, "What?", method, **usual)
    warm = tiny.ask(PICTURE, "What?", method, **changed)
    tiny.backend.clear_caches()
    assert numbers(warm) == pytest.approx(numbers(tiny.ask(PICTURE, "What?", method, **changed)), abs=1e-4)


def test_every_own_setting_makes_an_arm_of_its_method_alone():
    for name, method in METHODS.items():
        for setting in method.settings:
            value = setting.high if setting.default < setting.high else setting.low
            arms = question_arms(list(METHODS), Settings(), [{setting.name: value}])
            assert [(arm.method, arm.changes) for arm in arms if arm.changes] == [
                (name, {setting.name: value})
            ]
    back = question_arms(["pai"], Settings.checked(pai_alpha=1), [{"pai_alpha": 0.2}])[-1]
    assert back.name == "pai (pai_alpha=0.2)"


def test_every_method_has_a_group_and_a_short_summary_of_its_own():
    assert "Plug-ins" not in grouped_methods()
    summaries = {method.summary for method in METHODS.values()}
    assert len(summaries) == len(METHODS) and all(20 < len(summary) <= 80 for summary in summaries)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"pai_alpha": 3}, "pai_alpha is not valid: it should be less than or equal to 2"),
        ({"pai_alpha": "nan"}, "finite"),
        ({"deco_top_k": "2.5"}, "deco_top_k is not valid"),
        ({"pai_alhpa": 1}, "no setting called pai_alhpa"),
    ],
)
def test_an_own_setting_is_checked_by_its_type_and_range(values, message):
    with pytest.raises(VlmcdError, match=message):
        Settings().changed(**values)


@pytest.mark.parametrize(
    "declared", [("style", 1), ("top_k", 1), ("my_gain", [1]), ("my_gain", 2, 0, 1), ("pai_alpha", 1)]
)
def test_a_bad_declaration_is_refused(declared):
    with pytest.raises(VlmcdError, match=declared[0]):
        vlmcd.register_method("mine", Method("Mine", settings=(Setting(*declared),)))


def test_the_attention_plug_in_does_not_depend_on_the_order_of_questions(tiny):
    load_plugin(PLUGIN)

    def asked(question, factor=0.2):
        return numbers(tiny.ask(PICTURE, question, "glance", glance_factor=factor, max_new_tokens=3))

    tiny.backend.clear_caches()
    train, dog, train_again = map(asked, QUESTIONS)
    tiny.backend.clear_caches()
    assert asked(QUESTIONS[1]) == pytest.approx(dog, abs=1e-4)
    for again in (train_again, asked(QUESTIONS[0])):
        assert again == pytest.approx(train, abs=1e-4)
    assert train[2] > 0.01 and asked(QUESTIONS[0], factor=1)[2] < 1e-4  # the edited stream's distance


def test_the_attention_plug_in_runs_through_ask_and_eval(tiny, photo, tmp_path, monkeypatch, plugins):
    source = PLUGIN.read_text()
    assert len(source.splitlines()) < 25 and source in (PLUGIN.parents[2] / "docs/plugins.md").read_text()
    monkeypatch.setattr(vlmcd, "load", lambda *_, **__: tiny)

    def run(*arguments):
        plugins()
        arguments = [*map(str, arguments), "--set", "max_new_tokens=1", "--plugin", str(PLUGIN), "--json"]
        return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)

    asked = run("ask", photo, QUESTIONS[0], "--method", "glance", "--set", "glance_factor=0.5")
    questions = tmp_path / "q.jsonl"
    questions.write_text(json.dumps({"image": str(photo), "question": QUESTIONS[0], "answer": "cat"}))
    command = "eval", "custom", questions, "--out", tmp_path / "run", "--methods", "glance", "--no-cost"
    run(*command, "--style", "free", "--vary", "glance_factor=0.2,0.5")
    with (tmp_path / "run" / "rows.csv").open(encoding="utf-8-sig", newline="") as file:
        distances = {row["arm"]: row["distance"] for row in csv.DictReader(file)}
    assert list(distances) == ["plain", "cutoff", "glance", "glance (glance_factor=0.5)"]
    assert float(distances["glance (glance_factor=0.5)"]) == pytest.approx(
        asked["views"][1]["distance"], abs=1e-3
    )
    assert distances["glance"] != distances["glance (glance_factor=0.5)"]
    with pytest.raises(VlmcdError, match=r"glance_factor at its default, not 0\.9"):
        run(*command, "--style", "free", "--set", "glance_factor=0.9")


def test_a_case_keeps_the_setting_where_its_plug_in_is_not_installed(tiny, plugins):
    load_plugin(PLUGIN)
    data = case_bytes(tiny.ask(PICTURE, "What?", "glance", max_new_tokens=1))
    plugins()
    case = read_case(data, "case.zip")
    assert case.settings.glance_factor == 0.2 and b"glance factor 0.2" in export_bytes([case], "html").data
    assert case.settings.changed(alpha=2) == Settings(alpha=2, max_new_tokens=1)
