"""Forced openings, false phrases and struck words are shown as what they are, in every display."""

import re

import pytest

import vlmcd
from tests.figures import words
from tests.saved import CAPTION_FILE, edited, saying
from tests.test_figures import runs, written
from vlmcd.cases.file import case_bytes, read_case
from vlmcd.cases.store import CaseStore
from vlmcd.examples import stored_case
from vlmcd.generation.recording import Recorder
from vlmcd.methods.method import Fork, Method
from vlmcd.render import verdict
from vlmcd.render.html import render_case
from vlmcd.render.pieces import false_objects, pieces


def test_a_forced_opening_is_not_the_models_hallucination(tiny, photo, tmp_path):
    case = tiny.caption(photo, ["base", "blocked"], opening="A horse", objects=["dog"], max_new_tokens=14)
    for name, caption in case.captions.items():
        assert caption.opening == "A horse" != caption.text and not false_objects(case, name)
    assert runs([case])["Base"][0] == ("A horse", "forced") and "not the model’s words" in words(
        case, panels="texts"
    )
    assert len(re.findall(r'class="vl-forced"[^>]*>A horse<', render_case(case, details=False))) == 2
    assert case.to_pandas("span").query("mark == 'forced'").text.tolist() == ["A horse"] * 2
    assert case.to_pandas().text[0].startswith("[forced: A horse]") and "[forced: A horse]" in repr(case)
    steps = case.to_pandas("step").query("chosen and variant == 'base'")
    assert "".join(steps.query("forced").token).strip() == "A horse"
    store = CaseStore(tmp_path)
    assert store.summary(store.save(case)[0]).captions["base"].attributed == case.captions["base"].attributed


def test_beam_search_forces_only_the_opening(tiny, photo):
    assert tiny.caption(photo, "base", beams=2, opening="A", max_new_tokens=5).captions["base"].opening == "A"


def test_a_forced_answer_is_neither_explained_nor_judged(tiny, photo):
    case = tiny.ask(photo, "Is it red?", opening="Yes", truth="yes", max_new_tokens=6)
    assert verdict.sentence(case).startswith("“Yes” was forced") and "%" not in verdict.sentence(case)
    assert verdict.outcome(case) is None and case.summary()["opening"] == "Yes"
    assert "Gain" not in case._repr_html_() and "first token after the forced opening" in render_case(case)


def test_a_case_of_format_2_learns_which_steps_were_forced(tiny, photo, tmp_path):
    def as_format_2(document):
        document["format_version"] = 2
        for step in document["case"]["captions"]["base"]["steps"]:
            del step["forced"]

    case = tiny.caption(photo, "base", opening=" A  red horse ", max_new_tokens=16)
    (tmp_path / "a.zip").write_bytes(case_bytes(case))
    assert read_case(edited(tmp_path / "a.zip", as_format_2), "a.zip").captions == case.captions


@pytest.mark.parametrize(
    ("phrase", "absent"),
    [("two are blue coffee mugs", set()), ("blue coffee mugs", set()), ("a dog", {"dog"}), ("dog.", {"dog"})],
)
def test_only_a_mark_on_its_bare_name_says_that_an_object_is_absent(phrase, absent):
    case = saying("Of the cups, two are blue coffee mugs near a dog.", CAPTION_FILE)
    case = vlmcd.mark(case.model_copy(update={"objects": None}), phrase, False)
    assert false_objects(case, "base") == absent
    assert ("not in the picture" in render_case(case, details=False)) == bool(absent)
    assert "".join(piece.text for piece in pieces(case, "base") if piece.false) == phrase


def test_struck_words_stay_in_reading_order_when_their_sentence_is_struck(tiny):
    base = stored_case("caption").captions["base"]
    recorder = Recorder(tiny.backend.family, True)
    tries = [
        ("Hi. I see a cup here", Fork(4, "", until=5)),
        ("Hi. I see a mug and a pot", Fork(5, "", until=8)),
    ]
    for sentence, fork in [*tries, ("Hi. I see a mug with tea now", Fork(1, "", ends=True, until=7))]:
        recorder.text = recorder.text.model_copy(update={"steps": written(base, sentence).steps})
        recorder.go_back(fork)
    assert [each.struck for each in recorder.text.revisions] == [
        " I see a cup",
        " mug and a pot",
        " with tea",
    ]


def test_a_caption_that_a_method_ends_did_not_end_by_itself(tiny, photo, plugins):
    def revise(scene, draft):
        yield Fork(3, "Doubted.", ends=True)

    vlmcd.register_method("short", Method("Short", revise=revise))
    case = tiny.caption(photo, ["base-short"], max_new_tokens=8)
    page = render_case(case, details=False)
    assert (
        "Cut short" in page and "Ended by itself" not in page and "cut short" in words(case, panels="texts")
    )
