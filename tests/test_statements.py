"""What a text is taken to say about the things that it names."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlmcd.text.nouns import claimed_nouns, denied_nouns
from vlmcd.text.rivals import rivals_of
from vlmcd.text.statements import statements


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Four grey geese are sleeping under the bridge.",
            [
                ("count", "Four", "there are four geese"),
                ("attribute", "grey", "the geese are gray"),
                ("relation", "sleeping", "the geese are sleeping under the bridge"),
                ("relation", "under", "the geese are sleeping under the bridge"),
            ],
        ),
        ("The kettle is **red**.", [("attribute", "red", "the kettle is red")]),
        (
            "3 leather chairs",
            [
                ("count", "3", "there are three leather chairs"),
                ("attribute", "leather", "the chairs are leather"),
            ],
        ),
        ("A vase in front of a mirror", [("relation", "in front of", "the vase is in front of the mirror")]),
        ("A girl with a bag pushes a cart.", [("relation", "pushes", "the girl is pushing the cart")]),
        ("The image shows a barn.", []),
        ("The kettle is not red. There are no blue cups. It may be a green bowl.", []),
    ],
)
def test_statements(text, expected):
    assert [(each.kind, text[each.start : each.end], each.says) for each in statements(text)] == expected


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("There are no foxes or hens in the picture.", ["fox", "hen"]),
        ("Not visible:\n- a fox", ["fox"]),
        ("There is no red car.", ["red car"]),
        ("There is no cat on the sofa.", ["cat on the sofa"]),
        ("The girl does not have a scarf or a hat.", ["girl with a scarf", "girl with a hat"]),
        ("There are no other people. The horse does not like goats.", []),
    ],
)
def test_a_denial_is_asked_with_all_that_limits_it(text, names):
    assert [noun.name for noun in denied_nouns(text)] == names


def test_a_word_is_never_the_rival_of_its_synonym():
    assert rivals_of("huge") == ("small",)
    assert "brown" in rivals_of("grey") and "gray" not in rivals_of("grey")


WORDS = "a the two no red dog dogs is are not sits sleeping under of and with , . glass orange it".split()  # noqa: SIM905


@given(st.lists(st.sampled_from(WORDS)).map(" ".join))
def test_every_claim_is_about_its_own_words(text):
    found = statements(text)
    assert all(each.subject and each.word and text[each.start : each.end] in WORDS for each in found)
    assert len({each.start for each in found}) == len(found)
    assert not {noun.start for noun in claimed_nouns(text)} & {noun.start for noun in denied_nouns(text)}
