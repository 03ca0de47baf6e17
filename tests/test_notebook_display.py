import inspect
import pydoc
import re

import numpy as np
import pytest

import vlmcd
from tests.saved import ASK_FILE, CAPTION_FILE, MARKUP, saying
from vlmcd.cases.display import Cases
from vlmcd.examples import stored_case


@pytest.mark.parametrize("name", ["ask", "caption"])
def test_a_case_shows_itself_briefly_and_offline(name):
    case = stored_case(name)
    assert max(len(shown(each)) for each in (case, *case.texts.values()) for shown in (repr, str)) < 500
    page = case._repr_html_()
    assert case.prompt in page and len(page) < 1_000_000
    assert not re.search(r"<script|:root|(src|href)=.(?!data:)|url\(|@import", page)


def test_markup_stays_text():
    page = Cases([saying(MARKUP), saying(MARKUP), saying(MARKUP, CAPTION_FILE)])._repr_html_()
    assert "<img src=x" not in page and "&lt;img src=x" in page


def test_data_frames_are_tidy():
    case = stored_case("ask")
    texts = case.to_pandas()
    assert list(texts.text) == [case.plain_answer, case.answer]
    assert (texts.model[0], texts.truth[0], texts.alpha[0]) == (case.model.id, case.truth, 1)
    assert list(case.to_pandas("view").l2) == [view.distance for view in case.views]
    both = Cases([vlmcd.open_case(ASK_FILE)]) + [case]  # noqa: RUF005
    steps = both.to_pandas("step").query("case == 2 and chosen and variant == 'vscode'")
    assert list(steps.token_id) == case.contrasted.tokens and steps.probability.dtype == float
    assert len(both[1:].to_pandas()) == 2
    with pytest.raises(vlmcd.VlmcdError, match="choose from text, view"):
        case.to_pandas("rows")


def test_compared_cases_show_themselves_side_by_side(tiny, photo):
    cases = tiny.compare(photo, "Is it red?", ["vcd", "flip"], max_new_tokens=2)
    assert cases._repr_html_().count("Is it red?") == 1 and len(repr(cases).splitlines()) == 2
    assert list(cases.to_pandas().variant) == ["plain", "vcd", "plain", "flip"]
    assert [case.method for case in tiny.compare(photo, "Is it red?", "vcd", max_new_tokens=2)] == ["vcd"]


def test_one_array_is_one_picture_and_four_axes_are_a_batch(tiny):
    batch = np.zeros((2, 20, 30, 3), np.uint8)
    for pictures, count in ((batch, 2), (batch[0], 1)):
        cases = tiny.captions(pictures, "base", max_new_tokens=1)
        assert [case.image.size for case in cases] == [(30, 20)] * count


def test_help_and_completion_show_the_real_arguments(tiny, photo):
    assert {"figure", "export", "load", "mark"} <= set(dir(vlmcd)) and "os" not in dir(vlmcd)
    assert all(getattr(vlmcd, name).__doc__ for name in vlmcd.__all__)
    assert "alpha: How hard" in pydoc.render_doc(tiny.ask)
    for call, given in (
        (tiny.compare, ("Is it?", "vcd")),
        (tiny.ask, ("Is it?",)),
        (tiny.caption, ("base",)),
    ):
        listed = inspect.signature(call).parameters.values()
        defaults = {each.name: each.default for each in listed if each.kind == each.KEYWORD_ONLY}
        assert {"alpha", "contrast", "preset"} <= defaults.keys()
        assert call(photo, *given, **defaults | {"max_new_tokens": 1})
