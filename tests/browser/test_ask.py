import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import finished, unfold, upload
from tests.conftest import random_picture
from vlmcd.cases import replay
from vlmcd.examples import stored_case
from vlmcd.settings import VIEWS

pytestmark = pytest.mark.browser

CARDS = "#ask-cards .vl-card"
MARKUP = "Is <img src=x onerror=alert(1)> ${1 + 1} {{here}}?"


def ask(page, question):
    page.get_by_label("Question", exact=True).fill(question)
    page.get_by_role("button", name="Ask", exact=True).click()
    expect(page.locator("#ask-summary .vl-question")).to_contain_text(question)


def answers(page):
    return [
        text.removesuffix("hit the cap").strip() for text in page.locator("#ask .vl-said").all_text_contents()
    ]


def test_the_page_opens_on_a_worked_example_that_fits_the_screen(page, server):
    case = stored_case("ask")
    assert answers(page) == [case.plain_answer, case.answer]
    expect(page.locator(f"{CARDS}.selected")).to_have_attribute("data-name", case.selected)
    gain = replay.gains(case, case.truth)[case.selected]
    expect(page.locator(f"{CARDS}.selected .vl-gain")).to_contain_text(f"{gain:+.2f}")
    expect(page.locator("#ask vl-chart .barlayer")).to_have_count(2)
    for part in page.locator(f"{CARDS}, #ask .vl-answer").all():
        expect(part).to_be_in_viewport(ratio=1)
    loaded = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert [url for url in loaded if not url.startswith(server.url)] == []


def test_an_uploaded_photo_gets_eight_cards_and_both_answers(page, tiny, photo):
    upload(page, "ask", photo)
    expect(page.get_by_label("True answer")).to_have_value("")
    page.get_by_label("Free").check()
    ask(page, MARKUP)
    finished(page, "ask")
    case = tiny.ask(photo, MARKUP)
    expect(page.locator(CARDS)).to_have_count(8)
    expect(page.locator(f"{CARDS}.selected")).to_have_attribute("data-name", case.selected)
    assert answers(page) == [case.plain_answer, case.answer]
    page.wait_for_function(f"[...document.querySelectorAll('{CARDS} img')].every((img) => img.naturalWidth)")
    expect(page.locator("#ask .vl-mark")).to_have_count(0)

    page.get_by_label(re.compile("^Token 2:")).first.check()
    expect(page.locator("#ask .vl-step:visible")).to_contain_text("Token 2")

    other = next(view for view in VIEWS if view != case.selected)
    page.get_by_role("button", name=f"Contrast with {other}").press("Enter")
    expect(page.locator(f"{CARDS}.selected")).to_have_attribute("data-name", other)
    finished(page, "ask")
    expect(page.locator(CARDS)).to_have_count(8)
    assert answers(page)[1] == tiny.ask(photo, MARKUP, other).answer

    page.get_by_role("button", name="Let VSCoDe choose again").click()
    expect(page.locator(f"{CARDS}.selected")).to_have_attribute("data-name", case.selected)
    unfold(page, "Settings")
    page.locator("#ask-settings input[type=number]").first.fill("0")
    expect(page.locator("#ask-details")).to_contain_text("1 × original − 0 × selected")
    finished(page, "ask")
    assert answers(page) == [case.plain_answer] * 2


def test_bad_input_gets_one_sentence_and_the_inputs_stay(page, tmp_path):
    alert, question = page.locator("#ask-status [role=alert]"), page.get_by_label("Question", exact=True)
    question.fill(" ")
    question.press("Enter")
    expect(alert).to_have_text("The question is empty: type one first.")
    question.fill("What is it?")
    (tmp_path / "notes.png").write_text("no picture")
    page.locator("#ask-picture input[type=file]").set_input_files(tmp_path / "notes.png")
    expect(alert).to_contain_text("notes.png is damaged")
    page.locator("#ask-picture").get_by_role("button", name="Remove Image").click()
    question.press("Enter")
    expect(alert).to_contain_text("There is no picture yet")
    expect(question).to_have_value("What is it?")
    expect(page.locator(CARDS)).to_have_count(8)


def test_a_picture_that_browsers_cannot_show_gets_a_preview(page, tmp_path):
    random_picture().save(tmp_path / "scan.tiff")
    upload(page, "ask", tmp_path / "scan.tiff")
    expect(page.locator("#ask-picture img")).to_have_js_property("naturalWidth", 96)


def test_methods_are_compared_with_a_drawn_box_and_a_loaded_coreset(page, tiny, photo, tmp_path):
    upload(page, "ask", photo)
    unfold(page, "Compare methods", "CRG's boxes")
    panel = page.locator("#compare")
    for title in ("CRG", "VSCoDe Coreset"):
        panel.get_by_label(title, exact=True).check()
    pad = panel.locator(".vl-pad")
    pad.drag_to(pad, source_position={"x": 24, "y": 18}, target_position={"x": 72, "y": 54})
    boxes = panel.get_by_label("Boxes for CRG")
    expect(boxes).to_have_value(re.compile(r"^0\.2\d, 0\.2\d, 0\.7\d, 0\.7\d$"))
    (tmp_path / "coreset.json").write_text(json.dumps({"coreset": ["sharp"]}))
    panel.locator("input[type=file]").set_input_files(tmp_path / "coreset.json")
    expect(panel.get_by_label("sharp", exact=True)).to_be_checked()
    panel.get_by_role("button", name="Compare", exact=True).click()
    finished(page, "compare")

    first = stored_case("ask")
    crg = tiny.ask(photo, first.question, "crg", style=first.style, boxes=[boxes.input_value().split(",")])
    assert panel.locator("[data-name=crg] .vl-reply").text_content() == crg.answer
    expect(panel.locator("[data-name=coreset]")).to_contain_text("Contrast: sharp")
    expect(panel.locator("[data-name=icd]")).to_contain_text("confused object detector")
