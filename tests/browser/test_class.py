import re

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import box, download, open_tab, press
from tests.saved import MARKUP

pytestmark = pytest.mark.browser


def test_a_student_hands_in_a_case_and_the_teacher_projects_it(visit, space):
    teacher = visit(re.search(r"teacher's link.* (http\S+)", space.log.read_text())[1])
    expect(teacher.get_by_role("heading", name="0 cases from 0 students")).to_be_visible()
    assert teacher.url == f"{space.url}/"

    student = visit(space.url, viewport={"width": 390, "height": 800})
    ask = student.locator("#ask")
    box(ask, "Your name").fill(MARKUP)
    press(ask, "Hand in")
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
