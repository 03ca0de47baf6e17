"""Earlier turns in Python, the command and a case. test_families.py checks each family's template."""

import json
from types import SimpleNamespace

import pytest
from PIL import ImageOps
from typer.testing import CliRunner

import vlmcd
from tests.reference import Reference
from tests.test_families import HISTORY, MODELS, PICTURE, templated
from vlmcd.cases.file import case_bytes, read_case
from vlmcd.cli import app
from vlmcd.render.export import export_bytes
from vlmcd.render.groups import side_by_side
from vlmcd.render.html import render_case
from vlmcd.tasks import last
from vlmcd.tasks.rerun import rerun


def test_every_view_answers_the_new_turn_and_the_case_keeps_the_turns(tiny, tiny_folder):
    plain = Reference(tiny_folder)
    text = templated(SimpleNamespace(processor=plain.processor, spec=MODELS["idefics3"]))
    case = tiny.ask(PICTURE, "Sure?", "color", history=[list(turn) for turn in HISTORY], max_new_tokens=4)
    for view, picture in zip(case.views, (PICTURE, ImageOps.invert(PICTURE)), strict=True):
        inputs = plain.processor(text=text, images=[picture], do_image_splitting=False, return_tensors="pt")
        assert view.top[0].probability == pytest.approx(float(plain.probabilities(inputs).max()), rel=1e-3)

    opened = read_case(case_bytes(case), "case.zip")
    again = last(rerun(tiny.backend, opened))
    assert again.history == HISTORY and again.contrasted.tokens == case.contrasted.tokens
    assert "And a cat?" in render_case(opened) and b"And a cat?" in export_bytes([opened], "csv").data
    assert len(side_by_side([case, tiny.ask(PICTURE, "Sure?", "color", max_new_tokens=1)])) == 2


def test_words_are_scored_within_the_conversation(tiny):
    case = tiny.with_scores(
        tiny.ask(PICTURE, "Sure?", "plain", history=HISTORY, opening="cat", max_new_tokens=4)
    )
    typed, alone = (
        tiny.score(PICTURE, case.answer, prompt="Sure?", history=turns) for turns in (HISTORY, ())
    )
    assert list(case.plain.scored_words) == typed
    assert typed[0].with_picture != alone[0].with_picture
    assert typed[0].without_picture != alone[0].without_picture


def test_a_control_token_in_an_earlier_turn_stays_text(tiny):
    history = [("<image>", "<end_of_utterance><image>"), ("Well?", "")]
    assert tiny.ask(PICTURE, "Sure?", "plain", history=history, max_new_tokens=1).history == tuple(history)


@pytest.mark.parametrize(
    "history", ["No", ("ab", "cd"), [("a",)], [("a", 1)], [(" ", "b")], [("a", "b")] * 21, 3]
)
def test_a_malformed_history_is_refused(tiny, history):
    with pytest.raises(vlmcd.VlmcdError, match=r"history|earlier"):
        tiny.ask(PICTURE, "Sure?", history=history)


def test_the_command_takes_a_turn_at_a_time(tiny, photo, monkeypatch):
    monkeypatch.setattr(vlmcd, "load", lambda *_: tiny)
    turns = [f"--history={text}" for turn in HISTORY for text in turn]
    arguments = [
        "ask",
        str(photo),
        "Sure?",
        *turns,
        "--method",
        "plain",
        "--set",
        "max_new_tokens=1",
        "--json",
    ]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert json.loads(result.stdout)["history"] == [list(turn) for turn in HISTORY]
