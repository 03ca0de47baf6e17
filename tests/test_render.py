import gc
import re

import plotly.graph_objects as go
import pytest

from tests.conftest import random_picture
from vlmcd.cases.replay import replayed
from vlmcd.cases.types import Step, Text
from vlmcd.methods.table import METHODS
from vlmcd.methods.zoom import CORNERS
from vlmcd.render import cards, charts, thumbnails, verdict
from vlmcd.render.html import render_case
from vlmcd.render.macros import compare_methods
from vlmcd.render.pieces import pieces

QUESTION = "Is <script>alert(1)</script> there?"
OPTIONS = {"max_new_tokens": 4, "boxes": [(0, 0, 0.5, 0.5)]}


@pytest.fixture(scope="module")
def cases(tiny, photo):
    return dict(zip(METHODS, tiny.compare(photo, QUESTION, list(METHODS), **OPTIONS), strict=True))


def saying(*words, view=None):
    blank = {"view": view, "end_probability": 0, "moved": 0, "changed": False, "candidates": ()}
    return Text(steps=tuple(Step(token=hash(word), text=word, **blank) for word in words), ended=True)


def test_every_method_renders_alone_and_compared_and_markup_stays_text(cases):
    for case in cases.values():
        html = render_case(case.model_copy(update={"truth": "<script>"}))
        assert "<script" not in html and "&lt;script&gt;alert" in html
        assert html.count('<li class="vl-card') == len(case.views)
        assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)', html))
        assert verdict.sentence(case).endswith(".")
    compared = compare_methods(list(cases.values()), [], thumbnails.data_url, ())
    assert compared.count('<li class="vl-card') == len(cases) and "<script" not in compared


def test_a_case_renders_at_every_moment_of_its_run(tiny, photo):
    for (case,) in tiny.stream_answers(photo, "What is it?", max_new_tokens=3):
        assert render_case(case).count('<li class="vl-card') == 8
    for (case,) in tiny.stream_captions([photo], ["base", "base-vscode"], max_new_tokens=3):
        assert render_case(case).count('<li class="vl-caption') == 2


def test_cards_share_their_tokens_and_include_both_answers(cases):
    case = cases["vscode"]
    shown = cards.cards(case)
    places = [case.views[0].probabilities.index(bar.probability) for bar in shown[0].bars]
    assert {case.plain.tokens[0], case.contrasted.tokens[0]} <= {case.first_tokens[i].id for i in places}
    for card, view in zip(shown, case.views, strict=True):
        assert [bar.probability for bar in card.bars] == [view.probabilities[i] for i in places]
        assert card.selected == (view.name == case.selected)


def test_tokens_that_differ_by_a_space_get_different_labels():
    labels = cards.token_labels([" Yes", "Yes", "No", " No", " ", "\n"])
    assert labels == ["Yes", "Yes (no space)", "No", "␣No", "(space)", "↵"]


@pytest.mark.parametrize(
    ("truth", "expected"), [("", None), ("Yes", "fixed"), ("no", "broken"), ("maybe", "still wrong")]
)
def test_an_answer_is_judged_only_against_a_typed_truth(cases, truth, expected):
    answers = {"plain": saying(" No", "."), "contrasted": saying(" Yes", "."), "truth": truth}
    assert verdict.outcome(cases["vscode"].model_copy(update=answers)) == expected


def test_the_sentence_says_when_nothing_changed_and_when_distances_are_tiny(tiny, photo):
    case = tiny.ask(photo, "What is it?", alpha=0, max_new_tokens=3)
    assert verdict.sentence(case).startswith(f"Of the altered pictures, “{case.selected}” sways")
    assert verdict.sentence(case).endswith("the answer does not change.")
    alike = tiny.ask(
        photo, "What is it?", views=["sharp", "crop"], sharpness=1, crop_side=1, max_new_tokens=3
    )
    assert verdict.sentence(alike).startswith("No altered picture sways")


@pytest.mark.parametrize(
    ("method", "changes"), [("vscode", {"alpha": 4, "distance": "kl"}), ("edge", {"beta": 0.6})]
)
def test_a_redraw_from_stored_values_agrees_with_the_model(tiny, photo, cases, method, changes):
    case = cases["vscode"]
    redrawn = replayed(case, method, case.settings.changed(**changes))
    run = tiny.ask(photo, QUESTION, method, **OPTIONS, **changes)
    assert (redrawn.selected, redrawn.contrasted.tokens) == (run.selected, run.contrasted.tokens[:1])


def test_charts_are_valid_plotly_and_mark_what_the_cutoff_removed(tiny, photo):
    case = tiny.ask(photo, "What is it?", beta=1, max_new_tokens=1)
    ranked = go.Figure(charts.views_chart(case)).data[0]
    assert (
        list(ranked.x) == sorted(view.distance for view in case.views[1:]) and ranked.y[-1] == case.selected
    )
    assert go.Figure(charts.first_token_chart(case)).layout.shapes[0].x0 == 0.5
    captions = tiny.caption(photo, max_new_tokens=5)
    lines = {line.name: list(line.y) for line in go.Figure(charts.end_chart(captions)).data}
    assert lines["Base"] == [step.end_probability for step in captions.captions["base"].steps]


def test_a_caption_marks_added_words_and_false_objects(tiny, photo):
    text = "A dog eats a hot dog, near two cats and a tree. There are no people."
    written = {"base": saying("A dog eats."), "blocked": saying(text)}
    case = tiny.caption(photo, max_new_tokens=1).model_copy(update={"captions": written})

    def objects(**known):
        marked = pieces(case.model_copy(update=known), "blocked")
        assert "".join(piece.text for piece in marked) == text
        return [(piece.text, piece.added, piece.false) for piece in marked if piece.object]

    listed = [("dog", False, False), ("hot dog", True, False), ("cats", True, True)]
    assert objects(objects=("dog", "hot dog")) == listed
    assert [false for *_, false in objects()] == [False] * 3
    assert [false for *_, false in objects(objects=("dog",), absent=("tree",))] == [False] * 3 + [True]


def test_a_thumbnail_goes_when_its_picture_does():
    picture = random_picture(99)
    digest = thumbnails.thumbnail(picture).digest
    assert digest in thumbnails.by_digest
    del picture
    gc.collect()
    assert digest not in thumbnails.by_digest


def test_zoom_outlines_its_evidence_on_the_original(tiny, photo):
    case = tiny.ask(photo, "Is there a dog?", "zoom", max_new_tokens=1)
    found = case.model_copy(update={"contrasted": saying(" Yes", view="top-right")})
    outlines = [card.outlines for card in cards.cards(found)]
    assert outlines == [(CORNERS["top-right"],)] + [()] * 5


def test_the_inspector_marks_a_token_that_a_ban_chose(tiny, photo):
    free, banning = (tiny.caption(photo, "base", max_new_tokens=60, no_repeat_ngram=n) for n in (0, 1))
    assert "in place of a banned token" in render_case(banning)
    assert "banned" not in render_case(free)
