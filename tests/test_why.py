"""Maps, word probabilities, forced openings and checked claims, in Python and on the command line."""

import json
import re

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vlmcd
from tests.conftest import random_picture
from tests.saved import edited
from tests.test_commands import run  # noqa: F401
from tests.test_debias import adapter, folder  # noqa: F401
from vlmcd.cases.explanations import Hidden, Layer, Token, WordMap
from vlmcd.methods.views import black_out
from vlmcd.models.geometry import cells, spread, tiles
from vlmcd.render.explanations import takeover
from vlmcd.render.html import render_case

# ruff: noqa: F811

PICTURE, QUESTION = random_picture(), "Is there a dog in the image?"
OPENING = {"opening": "A cat <b>and</b> a table", "max_new_tokens": 20}


@given(st.integers(1, 4), st.integers(1, 4), st.integers(1, 3), st.integers(1, 9))
def test_spreading_over_cells_loses_nothing(rows, columns, side, count):
    places = tiles(rows, columns, side)
    values = torch.arange(len(places)).float()
    assert float(spread(values, places, count, count + 1).sum()) == pytest.approx(
        float(values.sum()), rel=1e-4
    )
    grid = torch.arange(rows * columns).float()
    torch.testing.assert_close(spread(grid, cells(rows, columns), rows, columns), grid.view(rows, -1))


@pytest.mark.parametrize("options", [{}, {"beams": 2}, {"sample": True}])
def test_a_text_begins_with_its_opening_and_goes_on(tiny, options):
    text = (
        tiny.caption(PICTURE, "base", opening="猫 <image> sits", max_new_tokens=40, **options)
        .captions["base"]
        .text
    )
    assert re.match("猫 <\u200bimage> sits.", text, re.DOTALL)


def test_forcing_the_models_own_words_changes_nothing_and_scoring_repeats_its_probabilities(tiny):
    forced = tiny.ask(PICTURE, QUESTION, "plain", **OPENING)
    own = [next(c.original for c in step.candidates if c.id == step.token) for step in forced.plain.steps]
    words = tiny.score(PICTURE, "A cat", prompt=QUESTION)
    assert [step.text for step in forced.plain.steps[:2]] == [" A", " cat"]
    assert [word.with_picture for word in words] == pytest.approx(own[:2], rel=1e-3)
    other = tiny.score(random_picture(1), "A cat", prompt=QUESTION)
    assert [word.without_picture for word in other] == [word.without_picture for word in words]
    assert other[1].with_picture != words[1].with_picture


def test_an_adapter_changes_the_map_and_only_the_probabilities_with_the_picture(tiny, adapter):
    case = tiny.caption(PICTURE, ["base", "debiased"], adapter=adapter, **OPENING)
    with pytest.raises(vlmcd.VlmcdError, match="adapter"):
        tiny.explain(case, "cat")
    case = tiny.explain(tiny.explain(case, "cat", adapter=adapter), "cat", text="base")
    base, debiased = case.captions.values()
    assert base.maps[0].heat != debiased.maps[0].heat
    assert base.scored_words[1].with_picture != debiased.scored_words[1].with_picture
    assert base.scored_words[1].without_picture == pytest.approx(
        debiased.scored_words[1].without_picture, rel=1e-3
    )
    direct = tiny.look(PICTURE, case.prompt, "cat", text=OPENING["opening"], adapter=adapter)
    np.testing.assert_allclose(debiased.maps[0].heat, direct, atol=0.006)


def test_hiding_the_hot_region_equals_asking_about_that_picture(tiny):
    case = tiny.explain(tiny.ask(PICTURE, QUESTION, "plain", **OPENING), "cat", hide=True, attention=True)
    (found,) = case.plain.maps
    hidden = black_out(PICTURE, found.hot_boxes)
    assert hidden.getpixel((int(found.peak[0] * 96), int(found.peak[1] * 72))) == (0, 0, 0)
    assert found.hidden.text == tiny.ask(hidden, QUESTION, "plain", **OPENING).answer
    assert found.hidden.probability == tiny.score(hidden, "A cat", prompt=QUESTION)[1].with_picture
    assert found.attention != found.heat and case.contrasted.maps == case.plain.maps


def test_hiding_asks_again_with_the_method_that_wrote_the_text(tiny):
    settings = {**OPENING, "alpha": 10, "beta": 0}
    case = tiny.explain(tiny.ask(PICTURE, QUESTION, "vcd", **settings), "cat", hide=True)
    (found,) = case.contrasted.maps
    again = tiny.ask(black_out(PICTURE, found.hot_boxes), QUESTION, "vcd", **settings)
    assert found.hidden.text == again.answer != again.plain_answer
    assert "and VCD writes" in render_case(case)


def test_maps_and_claims_are_saved_and_exported_as_text(tiny, tmp_path):
    case = tiny.with_claims(tiny.explain(tiny.caption(PICTURE, "base", **OPENING), "table", hide=True))
    opened = vlmcd.open_case(vlmcd.save_case(case, tmp_path / "case.zip"))
    assert opened.captions == case.captions
    assert [c.text for c in opened.captions["base"].claims if c.kind == "object"][:2] == ["cat", "table"]
    html = render_case(opened)
    assert "Where it looks for “table”" in html and "The hot region hidden" in html and "<b>and" not in html

    def ragged(document):
        document["case"]["captions"]["base"]["maps"][0]["heat"][3].pop()

    (tmp_path / "ragged.zip").write_bytes(edited(tmp_path / "case.zip", ragged))
    with pytest.raises(vlmcd.VlmcdError, match="damaged"):
        vlmcd.open_case(tmp_path / "ragged.zip")


def test_the_commands_print_what_python_gives(run, tiny, photo, tmp_path):
    text = "A violin and a cat, but no dog."
    claims = json.loads(run("check", photo, text, "--json")[1])["claims"]
    assert [(claim["text"], claim["start"]) for claim in claims] == [("violin", 2), ("cat", 15), ("dog", 27)]
    assert [claim["support"] for claim in claims] == pytest.approx(
        [c.support for c in tiny.check(photo, text)], rel=1e-4
    )
    assert "violin" in run("check", photo, text)[1] and "nothing" in run("check", photo, "Hello")[1]
    assert "Only English" in run("check", photo, "Der Mann hat einen Hund.")[1]
    words = json.loads(run("words", photo, text, "--json")[1])["words"]
    assert words == [word.model_dump() for word in tiny.score(photo, text)]
    options = "--word", "cat", "--hide", "--set", "opening=A cat", "--set", "max_new_tokens=4"
    status, printed, _ = run("look", photo, QUESTION, *options, "--save", tmp_path / "case.zip")
    assert status == 0 and "The map of “cat” peaks" in printed
    assert vlmcd.open_case(tmp_path / "case.zip").plain.maps[0].hidden


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda model: model.look(PICTURE, QUESTION, "horse", text="A cat"), "is not in the text"),
        (lambda model: model.look(PICTURE, QUESTION, (3, 99), text="A cat"), "no word from"),
        (lambda model: model.look(PICTURE, QUESTION, text="..."), "no word"),
        (lambda model: model.look(PICTURE, QUESTION, by="magic"), "gradient"),
        (lambda model: model.score(PICTURE, " "), "empty"),
        (lambda model: model.check(PICTURE, "dog " * 3000), "limit"),
    ],
)
def test_bad_input_gets_a_sentence(tiny, call, words):
    with pytest.raises(vlmcd.VlmcdError, match=words):
        call(tiny)


def test_a_sentence_that_answers_a_yes_or_no_question_gets_the_map_of_yes(tiny, monkeypatch):
    monkeypatch.setattr("vlmcd.explain.maps.YES_OR_NO", 0)  # a random model expects nothing
    maps = [tiny.look(PICTURE, QUESTION, text=text) for text in ("There is no dog.", "Yes")]
    np.testing.assert_array_equal(*maps)


def test_the_last_layer_of_the_lens_is_the_model_s_own_first_token(tiny):
    layers = tiny.layers(PICTURE, QUESTION)
    own = tiny.ask(PICTURE, QUESTION, "m3id").views
    assert [layer.index for layer in layers] == list(range(tiny.backend.family.depth))
    for lens, view in zip((layers[-1].top, layers[-1].top_without_picture), own, strict=True):
        assert [token.id for token in lens] == [token.id for token in view.top]
        assert lens[0].probability == pytest.approx(view.top[0].probability, rel=1e-3)
    assert layers[0].top != layers[-1].top and layers[-1].written == layers[-1].top[0]


def test_a_word_s_lens_is_kept_in_the_case_and_drawn(tiny, run, photo, tmp_path):
    case = tiny.explain(tiny.ask(PICTURE, QUESTION, "plain", **OPENING), "cat", layers=True)
    (found,) = vlmcd.open_case(vlmcd.save_case(case, tmp_path / "case.zip")).plain.maps
    assert found.layers[-1].written.probability == pytest.approx(found.probability, rel=1e-3)
    after_a = tiny.layers(PICTURE, QUESTION, opening="A")
    assert [layer.top[0].id for layer in found.layers] == [layer.top[0].id for layer in after_a]
    assert "Layer by layer" in render_case(case)
    assert len(vlmcd.figure(case, panels="layers").axes[0].lines) == 2
    assert "Without the picture" in run("look", photo, QUESTION, "--set", "opening=A cat", "--layers")[1]


def test_a_flat_map_and_a_hiding_that_changes_little_say_so():
    def caveats(heat, after):
        hidden = Hidden(probability=after, text="A dog")
        return " ".join(
            WordMap(text="dog", start=2, end=5, heat=heat, probability=0.8, hidden=hidden).caveats
        )

    assert caveats(((0, 0), (0, 1)), 0.1) == ""
    assert "flat" in caveats(((0.9, 0.5), (0, 1)), 0.1) and "little" in caveats(((0, 0), (0, 1)), 0.75)


@pytest.mark.parametrize(
    ("leaders", "words"),
    [
        ("NYY", "leads from layer 1 on"),
        ("NYNY", "first leads at layer 1, falls behind, and leads again from layer 3"),
        ("YN", "ends behind “N”"),
    ],
)
def test_the_lens_says_where_the_written_token_takes_over(leaders, words):
    tokens = {text: Token(id=ord(text), text=text, probability=0.5) for text in "YN"}
    written = dict.fromkeys(("written", "written_without_picture"), tokens["Y"])
    layers = [
        Layer(index=index, top=(tokens[text],), top_without_picture=(tokens["Y"],), **written)
        for index, text in enumerate(leaders)
    ]
    assert (
        takeover(layers) == f"With the picture, “Y” {words}. Without the picture, it leads from layer 0 on."
    )
