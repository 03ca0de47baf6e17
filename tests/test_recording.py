"""What a case records of each step, and what replay makes of it."""

import json

import pytest

import vlmcd
from tests.conftest import random_picture
from tests.reference import Reference
from tests.saved import ASK_FILE, assert_within, members
from vlmcd import Settings
from vlmcd.cases import replay
from vlmcd.cases.file import case_bytes, read_case
from vlmcd.generation.recording import Recorder, token_text
from vlmcd.methods.table import METHODS
from vlmcd.render.html import render_case

PICTURE = random_picture(5)


def test_a_step_has_the_models_own_probabilities_and_marks_what_was_banned(tiny, tiny_folder):
    reference = Reference(tiny_folder)
    case = tiny.caption(
        PICTURE, "base", prompt="Go on.", no_repeat_ngram=1, repetition_penalty=1.3, max_new_tokens=60
    )
    caption, overruled = case.captions["base"], 0
    for place, step in enumerate(caption.steps):
        p = reference.probabilities(reference.inputs(PICTURE, "Go on."), caption.tokens[:place])
        assert step.candidates[0].id == p.argmax()
        for candidate in step.candidates:
            assert candidate.original == pytest.approx(float(p[candidate.id]), abs=1e-3)
            assert candidate.banned == (candidate.id in caption.tokens[:place])
            assert not (candidate.banned and candidate.final)
        overruled += step.candidates[0].banned
    assert overruled and not any(step.changed for step in caption.steps)
    assert "banned" in render_case(case)


def test_a_part_of_a_character_shows_as_bytes_and_ends_no_text(tiny):
    family = tiny.backend.family
    tokens = family.tokenizer.encode("猫", add_special_tokens=False)
    assert [token_text(family.tokenizer, token) for token in tokens] == ["‹0xE7›", "‹0x8C›", "‹0xAB›"]
    assert [Recorder(family, True).decode(tokens[:count]) for count in (1, 2, 3)] == ["", "", "猫"]
    for count in range(1, 12):
        assert not tiny.ask(PICTURE, "Hm?", "plain", max_new_tokens=count).answer.endswith("\ufffd")


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if not method.revise])
def test_replay_equals_a_fresh_run(tiny, method):
    def ask(**changes):
        return tiny.ask(
            PICTURE, "Is there a dog?", method, boxes=[(0, 0, 0.6, 0.6)], max_new_tokens=1, **changes
        )

    case = ask(show=["edge", "flip"])
    for changes in ({}, {"alpha": 3, "beta": 0.02, "distance": "kl"}, {"alpha": 0.3, "beta": 0.6}):
        replayed, (fresh,) = (
            replay.replayed(case, method, Settings(**changes)),
            ask(**changes).contrasted.steps,
        )
        (step,) = replayed.contrasted.steps
        assert (step.token, step.view) == (fresh.token, fresh.view)
        final = {candidate.id: candidate.final for candidate in step.candidates}
        for candidate in fresh.candidates:
            assert final.get(candidate.id, 0) == pytest.approx(candidate.final, abs=2e-3)


@pytest.mark.parametrize("path", sorted(ASK_FILE.parent.glob("*-1.zip")), ids=lambda path: path.stem)
def test_a_case_of_format_1_opens_whole(path, tmp_path):
    case = vlmcd.open_case(path)
    saved = vlmcd.save_case(case, tmp_path / "case.zip")
    old, new = (json.loads(members(each)["case.json"]) for each in (path, saved))
    assert (old["format_version"], new["format_version"]) == (1, 3)
    assert_within(old["case"], new["case"])
    assert read_case(case_bytes(case), "case.zip") == case
    if case.kind == "ask":
        assert replay.first_token(case).selected == case.selected


def test_an_icd_case_of_format_1_says_which_instruction_it_had():
    page = render_case(vlmcd.open_case(ASK_FILE.with_name("icd-1.zip")))
    assert "ICD, before the question" in page and "confused object detector" in page
