import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlmcd.text.nouns import assumed_nouns, claimed_nouns, plural
from vlmcd.text.tagging import is_english
from vlmcd.text.words import token_ranges, word_spans


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("A violin, two candles and a lighthouse.", ["violin", "candle", "lighthouse"]),
        ("The image shows a close-up of the background.", []),
        ("There are no people, only hot dogs and knives.", ["hot dog", "knife"]),
        ("A man without a hat stands by the kitchen counters.", ["man", "kitchen counter"]),
        ("Children slide past a red slide.", ["child", "slide"]),
        ("A woman skis in an orange jacket, with an orange.", ["woman", "jacket", "orange"]),
        ("A bell pepper, a T-shirt and some clothes.", ["bell pepper", "t-shirt", "clothes"]),
        ("The girl does not have a scarf.", ["girl"]),
        ("The horse does not like goats.", ["horse"]),
        ("A crate, possibly a drum. It may be a cat. A fork or a knife.", ["crate"]),
        ("I see:\n* No boats\n* Swan\n* Duck", ["swan", "duck"]),
        ("No boats\r\nSwan", ["swan"]),
        ("There is no *fox* here, only a [hen](http://a.example/cow).", ["hen"]),
        ("**Not visible:**\n\n1. fox\n2. a hen\n\n## Visible\n- barn", ["barn"]),
        ("The photo doesn't show:\n- a fox\n  - a cub", []),
        ("Not visible: fox, hen. Barn: red. Cow: none", ["barn"]),
        ("| fox | hen |\n|---|---|\n| `barn` | |", ["fox", "hen", "barn"]),
        ("Die Frau hat einen roten Schal.", []),
        ("Zwei Hunde. 猫", []),
        ("", []),
    ],
)
def test_any_concrete_noun_is_a_claim_unless_it_is_denied(text, names):
    assert [noun.name for noun in claimed_nouns(text)] == names


@pytest.mark.parametrize(
    ("question", "names"),
    [
        ("What colour is the dog?", ["dog"]),
        ("Is the dog brown?", ["dog"]),
        ("Is there a cat on the sofa in this image?", ["sofa"]),
        ("What is the girl's pony eating?", ["girl", "pony"]),
        ("How many cats are there?", []),
    ],
)
def test_what_a_question_takes_for_granted(question, names):
    assert [noun.name for noun in assumed_nouns(question)] == names


def test_other_languages_are_told_from_short_english_texts():
    assert all(map(is_english, ["Dog", "Two zebras", "giraffe, frisbee, pizza", "42", ""]))
    assert not any(map(is_english, ["Der Mann hat einen Hund.", "Un chat sur la table", "一只猫"]))


def test_plurals():
    names = {
        "bus": "buses",
        "teddy bear": "teddy bears",
        "pony": "ponies",
        "fireman": "firemen",
        "person": "people",
    }
    assert {name: plural(name) for name in names} == names


PIECES = ["no ", "a ", "Dogs ", "kitchen ", "hot ", "is ", "n't", "İ", *",.-: \n*`|#[]\0\r", "\n- ", "&amp;"]


@given(st.lists(st.sampled_from(PIECES)))
def test_claims_are_in_order_and_never_overlap(parts):
    text = "".join(parts)
    edges = [edge for noun in claimed_nouns(text) for edge in noun[:2]]
    assert edges == sorted(edges) and all(0 <= edge <= len(text) for edge in edges)


@given(st.lists(st.text("ab .", max_size=3)))
def test_a_word_has_the_tokens_that_wrote_it_and_no_others(pieces):
    text = "".join(pieces).strip()
    for (start, end), tokens in zip(word_spans(text), token_ranges(pieces, word_spans(text)), strict=True):
        assert text[start:end] in "".join(pieces[tokens.start : tokens.stop])
        assert len("".join(pieces[: tokens.start]).lstrip()) <= start
        assert len("".join(pieces[: tokens.stop - 1]).lstrip()) < end
