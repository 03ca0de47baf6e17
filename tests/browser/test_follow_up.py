"""Conversations, and what the Ask tab does with the wording of a question."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import (
    SHORT,
    answers,
    ask,
    box,
    downloaded_case,
    finished,
    press,
    settled,
    shorten,
    upload,
)  # fmt: skip
from vlmcd.examples import stored_case

pytestmark = pytest.mark.browser


def test_follow_ups_keep_the_turns_and_the_cards_apply_to_the_newest(page, tiny, photo):
    first, tab = stored_case("ask"), shorten(page).locator("#ask")
    press(tab, "Insist on “no”")
    expect(tab.locator(".vl-history li")).to_have_count(1)
    finished(page, "ask")
    second = downloaded_case(page, tab)
    assert second.history == ((first.prompt, first.answer),) and second.truth == first.truth
    assert second.question == f"You are wrong. The answer is no. {first.question}"

    box(tab, "Follow up").fill("What is <b>behind</b> her?")
    box(tab, "Follow up").press("Enter")
    expect(tab.locator(".vl-history li")).to_have_count(2)
    finished(page, "ask")
    press(
        tab, "Contrast with flip" if downloaded_case(page, tab).selected != "flip" else "Contrast with crop"
    )
    finished(page, "ask")
    third = downloaded_case(page, tab)
    turns = [*second.history, (second.prompt, second.answer)]
    fresh = tiny.ask(first.image, "What is <b>behind</b> her?", third.method, history=turns, **SHORT)
    assert (third.prompt, third.truth) == (fresh.prompt, "")  # an open question is not told to say yes or no
    assert answers(page) == [fresh.plain_answer, fresh.answer]
    assert third.views[0].top[0].probability == pytest.approx(fresh.views[0].top[0].probability, rel=1e-3)

    page.reload()
    expect(tab.locator(".vl-turns")).to_contain_text("follows 2 earlier turns")
    press(tab, "Start afresh")
    ask(page, "Is it day?")
    finished(page, "ask")
    assert downloaded_case(page, tab).conversation == "Is it day? Please answer yes or no."

    upload(page, "ask", photo)
    press(tab, "Are you sure?")
    expect(page.get_by_text("The picture changed since that result: press Ask first.")).to_be_visible()


def test_mending_a_typo_keeps_the_true_answer_and_another_question_does_not(page):
    question, truth = box(page, "Question"), box(page.locator("#ask"), "True answer")
    question.fill("is there a hlemet")
    truth.fill("yes")
    question.fill("Is there a helmet?")
    expect(truth).to_have_value("yes")
    question.fill("Is there a hamlet?")
    expect(box(settled(page).locator("#ask"), "True answer")).to_have_value("")
