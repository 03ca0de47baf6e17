import re

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import ask, box, download, finished, holding, open_tab, press, shorten
from tests.saved import MARKUP

pytestmark = pytest.mark.browser


def test_a_student_hands_in_a_case_and_the_teacher_projects_it(visit, space):
    teacher = visit(re.search(r"teacher's link.* (http\S+)", space.log.read_text())[1])
    expect(teacher.get_by_role("heading", name="0 cases from 0 students")).to_be_visible()
    assert teacher.url == f"{space.url}/"

    student = visit(space.url, viewport={"width": 390, "height": 800})
    tab = student.locator("#ask")
    box(tab, "Your name").fill(MARKUP)
    press(tab, "Hand in")
    expect(student.get_by_text("Handed in.")).to_be_visible()
    own = open_tab(student, "Class")
    expect(own.locator(".vl-hand-ins li")).to_have_count(1)
    expect(own.locator(".vl-tally")).to_have_count(0)

    gallery = teacher.locator("#class")
    expect(gallery.locator(".vl-byline")).to_contain_text(MARKUP)
    press(gallery, "0 broken")
    expect(gallery.locator(".vl-hand-ins li")).to_have_count(0)
    press(gallery, "1 fixed")
    assert "fixed" in download(teacher, gallery, "Download the table").path().read_text()
    box(gallery, "Show names").uncheck()
    teacher.reload()
    gallery.locator(".vl-hand-ins button").click()
    expect(gallery.locator(".vl-card.selected")).to_be_visible()
    expect(gallery).not_to_contain_text(MARKUP)


def test_a_student_who_waits_in_the_queue_sees_their_place_and_then_the_answer(visit, space):
    first, second = (shorten(visit(space.url)) for _ in range(2))
    with holding(space, "writing"):
        ask(first, "Who is first?")
        expect(first.locator("#ask-status")).to_contain_text("Writing")
        with second.expect_response("**/ask.progress"):
            ask(second, "Who is second?")
        expect(second.locator("#ask-status")).to_contain_text("number 1 in the queue")
    finished(second, "ask")
    expect(second.locator("#ask .vl-question").first).to_contain_text("Who is second?")
