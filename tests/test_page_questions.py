"""How the Ask tab reads a question: its typos, and the follow-ups that it offers."""

import pytest

from vlmcd.examples import stored_case
from vlmcd.ui.follow_up import one_click_follow_ups
from vlmcd.ui.typos import mends_typos


@pytest.mark.parametrize(
    ("before", "after", "mends"),
    [
        ("Is there a dgo?", "Is there a dog?", True),
        ("is there adog", "Is there a dog?", True),
        ("Are her eyse opne?", "Are her eyes open?", True),
        ("Is there a cat?", "Is there a car?", False),
        ("Is there a dog?", "Is there a dgo?", False),
        ("Is there a dgo?", "Is there a cat?", False),
        ("Is there a dog?", "Is there no dog?", False),
        ("Are there 12 dogs?", "Are there 13 dogs?", False),
        ("Is it 1.5?", "Is it 15?", False),
    ],
)
def test_only_a_change_of_spelling_mends_a_typo(before, after, mends):
    assert mends_typos(before, after) is mends


def test_pressure_repeats_the_first_question_once_however_often_it_is_applied():
    case = stored_case("ask")
    offered = one_click_follow_ups(case)
    assert offered["Are you sure?"] == f"Are you sure? {case.question}"
    for question in offered.values():
        assert one_click_follow_ups(case.model_copy(update={"question": question})) == offered
