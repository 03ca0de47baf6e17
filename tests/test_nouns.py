import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlmcd.text.nouns import claimed_nouns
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
        ("Zwei Hunde. 猫", []),
        ("", []),
    ],
)
def test_any_concrete_noun_is_a_claim_unless_it_is_denied(text, names):
    assert [noun.name for noun in claimed_nouns(text)] == names


@given(st.lists(st.sampled_from(["no", "a", "Dogs", "kitchen", "hot", "İ", ",", ".", "-", " ", " ", "\n"])))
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
