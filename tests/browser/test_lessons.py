import re

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import open_tab, press, settled
from vlmcd.examples import stored_case

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def page(browser, server):
    with browser.new_context() as context:
        yield context.new_page()


def lesson(page, server, name):
    page.goto(f"{server.url}/#learn/{name}")
    page.locator(f"#learn nav [aria-current][data-set*={name}]").wait_for()
    return settled(page).locator("#learn")


def test_a_lesson_has_an_address_and_outlives_a_reload(page, server):
    learn = lesson(page, server, "cutoff")
    learn.get_by_role("slider").fill("0.02")
    page.reload()
    expect(learn.get_by_role("slider")).to_have_value("0.02")
    press(learn, "Next lesson")
    expect(page).to_have_url(re.compile("#learn/worse$"))
    open_tab(page, "Results")
    expect(page).to_have_url(f"{server.url}/")
    page.evaluate("location.hash = 'learn/no-such-lesson'")
    expect(learn.get_by_text("Lesson 1 of")).to_be_visible()
    page.go_back()
    expect(page.locator("#results")).to_be_visible()


def test_the_first_two_lessons_hide_each_answer_until_the_guess(page, server):
    learn = lesson(page, server, "prior")
    expect(learn.locator(".vl-said")).to_have_text([stored_case("prior-0").answer, "?"])
    press(learn, "Another answer")
    expect(learn.locator(".vl-said").last).to_have_text(stored_case("prior-0-blank").answer)
    expect(learn).to_contain_text("Not what you guessed")
    learn.get_by_role("radio").nth(1).check()
    expect(learn.locator(".vl-said")).to_have_text([stored_case("prior-1").answer, "?"])

    learn = lesson(page, server, "views")
    selected = stored_case("views-0").selected
    assert learn.inner_text().count(selected) == 1 and not re.search(r"\d\.\d\d", learn.inner_text())
    press(learn, selected)
    expect(learn.locator(".vl-card.selected")).to_contain_text(selected)
    expect(learn).to_contain_text("You guessed it")


def test_the_steps_of_the_subtraction_lesson_work_in_their_order(page, server):
    learn = lesson(page, server, "subtraction")
    expect(learn.locator(".vl-try")).to_contain_text(re.compile("α down to 0.*Raise α.*leave α.*raise β"))
    for slider, key, outcome in ("α", "Home", "wrong"), ("α", "End", "right"), ("β", "End", "wrong"):
        learn.get_by_role("slider", name=slider).press(key)
        expect(learn.locator(".contrasted .vl-chip")).to_contain_text(outcome)


def test_the_fifth_and_sixth_lessons_answer_their_questions(page, server):
    learn = lesson(page, server, "worse")
    press(learn, "Show the answer")
    limit = float(learn.get_by_text(re.compile("^less than")).inner_text().split()[-1])
    rows = [row.split("\t") for row in learn.locator(".vl-solution tbody tr").all_inner_texts()]
    assert [float(lead) < limit for _, _, lead, _ in rows] == ["right" in outcome for *_, outcome in rows]
    expect(learn.locator(".vl-try")).to_contain_text(f"{sum('right' in row[3] for row in rows)} of the 7")

    learn = lesson(page, server, "captions")
    press(learn, "Show the answer")
    expect(learn.locator(".vl-solution")).to_contain_text("three trees There are two.")
