import pytest
from hypothesis import given
from hypothesis import strategies as st

import vlmcd
from tests.saved import ASK_FILE, CAPTION_FILE, saying
from vlmcd import VlmcdError
from vlmcd.cases.credit import PICTURES

TEXT = "A woman and a Man, and a man's\ndog."
CASE = saying(TEXT, CAPTION_FILE)


def marked(case, name="base"):
    text = case.texts[name]
    return [(text.text[mark.start : mark.end], mark.true) for mark in text.marks]


def test_a_phrase_is_marked_as_whole_words_and_saved(tmp_path):
    case = vlmcd.mark(vlmcd.mark(CASE, "man", True), "man's dog", False, text="base")
    assert marked(case) == [("Man", True), ("man's\ndog", False)]
    assert all(marked(case, name) == [("Man", True), ("man", True)] for name in list(case.texts)[1:])
    assert vlmcd.open_case(vlmcd.save_case(case, tmp_path / "a.zip")).captions == case.captions
    asked = vlmcd.mark(saying(TEXT, ASK_FILE), ["woman", "dog"], False, text="plain")
    assert marked(asked, "plain") == [("woman", False), ("dog", False)] and not asked.contrasted.marks


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 10), st.sampled_from([True, False, None]))))
def test_the_last_mark_on_a_letter_holds(changes):
    case, expected = CASE, [None] * len(TEXT)
    for start, length, true in changes:
        case = vlmcd.mark(case, (start, start + length), true, "base")
        expected[start : start + length] = [true] * length
    for place in (place for place, letter in enumerate(TEXT) if letter.strip()):
        found = [mark.true for mark in case.captions["base"].marks if mark.start <= place < mark.end]
        assert found == ([] if expected[place] is None else [expected[place]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("cat", False), "not in any text"),
        (("", False), "not in any text"),
        (((0, 999), False, "base"), "not in the base text"),
        (((0, 2), False), "which text"),
        (("dog", "false"), "True, False or None"),
        (("dog", False, "mine"), "no text called"),
    ],
)
def test_a_bad_mark_is_refused(arguments, message):
    with pytest.raises(VlmcdError, match=message):
        vlmcd.mark(CASE, *arguments)


def test_annotating_keeps_what_is_not_given():
    case = vlmcd.annotate(CASE, objects="man, Dogs")
    assert (case.objects, case.title, case.notes) == (("person", "dog"), TEXT, TEXT)
    with pytest.raises(VlmcdError, match="'tripod' is none of COCO's"):
        vlmcd.annotate(CASE, objects=["tripod"])


def test_a_case_on_an_example_picture_has_its_credit(tiny, photo, tmp_path):
    case = tiny.ask((PICTURES / "pagoda.jpg").read_bytes(), "Is it?", "plain", max_new_tokens=1)
    noted = vlmcd.open_case(vlmcd.save_case(vlmcd.annotate(case, notes="Mine"), tmp_path / "a.zip"))
    assert "danielbuechele" in noted.credit and "CC BY 2.0" in noted.credit
    assert tiny.ask(photo, "Is it?", "plain", max_new_tokens=1).credit == ""
