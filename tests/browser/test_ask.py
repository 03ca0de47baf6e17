import json
import re

import pytest
from PIL import ImageFilter
from playwright.sync_api import expect

from tests.browser.conftest import (
    SHORT,
    answers,
    ask,
    box,
    downloaded_case,
    finished,
    holding,
    is_earlier,
    press,
    settled,
    shorten,
    unfold,
    upload,
)
from tests.conftest import random_picture
from vlmcd.cases import replay
from vlmcd.examples import ASK_EXAMPLES, stored_case
from vlmcd.images import load_image
from vlmcd.settings import VIEWS

pytestmark = pytest.mark.browser

CARDS = "#ask-cards .vl-card"
MARKUP = "Is <img src=x onerror=alert(1)> ${1 + 1} {{here}}?"
QUESTION = stored_case("ask").question


def test_the_page_opens_on_a_worked_example_that_fits_the_screen(page, server):
    case = stored_case("ask")
    assert answers(page) == [case.plain_answer, case.answer] and not is_earlier(page, "ask")
    expect(page.locator(f"{CARDS}.selected")).to_have_attribute("data-name", case.selected)
    gain = replay.gains(case, case.truth)[case.selected]
    expect(page.locator(f"{CARDS}.selected .vl-gain")).to_contain_text(f"{gain:+.2f}")
    expect(page.locator("#ask vl-chart .barlayer")).to_have_count(2)
    for part in page.locator(f"{CARDS}, #ask .vl-answer").all():
        expect(part).to_be_in_viewport(ratio=1)
    loaded = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert [url for url in loaded if not url.startswith(server.url)] == []

    example = ASK_EXAMPLES[1]
    shorten(page).locator("#ask .vl-examples button").nth(1).click()
    finished(page, "ask")
    expect(box(page.locator("#ask"), "True answer")).to_have_value(example.truth)
    expect(page.locator("#ask-picture img")).to_have_attribute("src", re.compile("vlmcd/pictures"))
    assert downloaded_case(page, page.locator("#ask")).image == load_image(example.picture)


def test_an_uploaded_photo_gets_its_plain_answer_first_and_then_eight_cards(page, server, tiny, photos):
    photo = photos[6]  # one that the server has not read yet
    case = tiny.ask(photo, MARKUP, **SHORT)
    with holding(server, "looking"):
        upload(shorten(page), "ask", photo)
        expect(box(page, "True answer")).to_have_value("")
        page.get_by_label("Free").check()
        ask(page, MARKUP)
        expect(page.locator("#ask-summary .vl-question")).to_have_text(MARKUP)
        expect(page.locator("#ask .plain .vl-said")).to_have_text(case.plain_answer)
        expect(page.locator(f"{CARDS}.pending")).to_have_count(7)
    finished(page, "ask")
    expect(page.locator(CARDS)).to_have_count(8)
    expect(page.locator(f"{CARDS}.selected")).to_have_attribute("data-name", case.selected)
    assert answers(page) == [case.plain_answer, case.answer]
    page.wait_for_function(f"[...document.querySelectorAll('{CARDS} img')].every((img) => img.naturalWidth)")
    expect(page.locator("#ask .vl-mark")).to_have_count(0)

    unfold(page, "Token inspector")
    page.get_by_label(re.compile("^Token 2:")).first.check()
    expect(page.locator("#ask .vl-step:visible")).to_contain_text("Token 2")

    other = next(view for view in VIEWS if view != case.selected)
    page.get_by_role("button", name=f"Contrast with {other}").press("Enter")
    finished(page, "ask")
    expect(page.locator(CARDS)).to_have_count(8)
    assert answers(page)[1] == tiny.ask(photo, MARKUP, other, **SHORT).answer
    press(page, "Let VSCoDe choose again")
    expect(page.locator(f"{CARDS}.selected")).to_have_attribute("data-name", case.selected)

    with holding(server, "writing"):
        ask(page, "And this?")
        expect(page.locator("#ask-status")).to_contain_text("Writing")
        press(page.locator("#ask .top"), "Stop")
        expect(settled(page).locator("#ask-status")).to_have_text("Stopped.")
    expect(page.locator("#ask-inspector .vl-step:visible")).to_contain_text("Token")
    press(page.locator("#ask"), "Save case")
    expect(page.get_by_text("This result is not finished")).to_be_visible()


def test_progress_stays_readable_as_its_place_scrolls_over_either_edge(visit, server):
    page = shorten(visit(viewport={"width": 390, "height": 400}))
    place = page.locator("#ask-status")
    with holding(server, "writing"):
        ask(page, "What is it?")
        expect(place).to_contain_text("Writing")
        for top in (200, 397, 200, -12):
            place.evaluate("(place, top) => scrollBy(0, place.getBoundingClientRect().top - top)", top)
            page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
            expect(place.get_by_text("Writing")).to_be_in_viewport(ratio=1, timeout=10_000)
    finished(page, "ask")


def test_on_a_phone_progress_and_faults_are_in_view_and_the_inputs_stay(visit, server, tmp_path):
    page = shorten(visit(viewport={"width": 390, "height": 640}))
    alert = page.locator("#ask-status [role=alert]")
    ask(page, " ")
    expect(alert).to_have_text("The question is empty: type one first.")
    expect(alert).to_be_in_viewport(ratio=1)
    with holding(server, "writing"):
        ask(page, "What is it?")
        expect(page.locator("#ask-status").get_by_text("Writing")).to_be_in_viewport(ratio=1)
    unfold(page, "Settings")
    box(page, "Cutoff β").fill("7")
    expect(alert).to_contain_text("beta is not valid")
    expect(alert).to_be_in_viewport(ratio=1)
    box(page, "Cutoff β").fill("0.2")
    finished(page, "ask")

    (tmp_path / "notes.png").write_text("no picture")
    page.locator("#ask-picture input[type=file]").set_input_files(tmp_path / "notes.png")
    expect(page.get_by_text("notes.png is damaged")).to_be_in_viewport()
    press(page, "Ask")
    expect(alert).to_contain_text("There is no picture yet")
    expect(box(page, "Question")).to_have_value("What is it?")
    expect(page.locator(CARDS)).to_have_count(8)

    random_picture().save(tmp_path / "scan.tiff")  # which browsers cannot show
    upload(page, "ask", tmp_path / "scan.tiff")
    expect(page.locator("#ask-picture img")).to_have_js_property("naturalWidth", 96)


def test_methods_are_compared_and_a_half_typed_box_stops_only_the_one_that_reads_it(
    page, tiny, photo, tmp_path
):
    upload(shorten(page), "ask", photo)
    unfold(page, "Compare methods", "CRG's boxes")
    panel = page.locator("#compare")
    for title in ("CRG", "VSCoDe Coreset"):
        box(panel, title).check()
    (tmp_path / "coreset.json").write_text(json.dumps({"coreset": ["sharp"]}))
    panel.locator("input[type=file]").set_input_files(tmp_path / "coreset.json")
    expect(box(panel, "sharp")).to_be_checked()
    boxes = panel.get_by_label("Boxes for CRG")
    boxes.fill("0.1, 0.2")
    press(page, "Ask")
    finished(page, "ask")
    press(panel, "Compare")
    finished(page, "compare")
    expect(panel.locator(".failed")).to_have_text(re.compile("CRG.*A box is four numbers"))
    expect(panel.locator("[data-name=coreset]")).to_contain_text("Contrast: sharp")
    expect(panel.locator("[data-name=icd]")).to_contain_text("confused")

    press(panel, "Clear the boxes")
    pad = panel.locator(".vl-pad")
    pad.drag_to(pad, source_position={"x": 24, "y": 18}, target_position={"x": 72, "y": 54})
    expect(boxes).to_have_value(re.compile(r"^0\.2\d, 0\.2\d, 0\.7\d, 0\.7\d$"))
    press(panel, "Compare")
    finished(page, "compare")
    crg = tiny.ask(photo, QUESTION, "crg", style="yes-no", boxes=[boxes.input_value().split(",")], **SHORT)
    assert panel.locator("[data-name=crg] .vl-reply").text_content() == crg.answer


def test_a_painted_or_a_second_picture_becomes_a_card(page, server, tiny, photos):
    upload(shorten(page), "ask", photos[0])
    press(page, "Ask")
    finished(page, "ask")
    unfold(page, "Your own view")
    pad = page.locator("#own-view .vl-pad")
    pad.drag_to(pad, source_position={"x": 24, "y": 36}, target_position={"x": 48, "y": 36})
    expect(settled(page).locator("#ask-status")).to_contain_text("earlier, as the own view changed")
    with holding(server, "slow"):  # the second stroke is painted while a run adds a ninth card above the pad
        page.evaluate("vlmcd.run('ask')")
        place = pad.bounding_box()
        page.mouse.move(place["x"] + 48, place["y"] + 36)
        page.mouse.down()
        while not page.locator("body.vl-settled").count():
            assert pad.bounding_box() == pytest.approx(place, abs=2)
        page.mouse.move(place["x"] + 72, place["y"] + 36)
        page.mouse.up()
    expect(page.locator(CARDS)).to_have_count(9)
    press(page, "Contrast with it")
    expect(page.locator("#ask .contrasted")).to_be_in_viewport(ratio=1)
    finished(page, "ask")
    case = downloaded_case(page, page.locator("#ask"))
    assert (
        case.contrast.getpixel((30, 36))
        == case.contrast.getpixel((66, 36))
        == (0, 0, 0)
        != case.image.getpixel((48, 36))
    )
    assert case.contrast.crop((0, 0, 96, 20)) == case.image.crop((0, 0, 96, 20))
    assert (case.selected, answers(page)[1]) == ("own", case.answer)

    press(page, "Undo")
    press(page, "Undo")
    upload(page, "ask", photos[1], "contrast")
    press(page, "Ask")
    finished(page, "ask")
    assert (
        answers(page)[1] == tiny.ask(photos[0], QUESTION, style="yes-no", contrast=photos[1], **SHORT).answer
    )
    upload(page, "ask", photos[2])
    expect(page.locator("#ask-contrast img")).to_have_count(0)
    expect(box(page, "Method")).to_have_value("vscode")


def test_the_documented_plug_in_gives_a_view_a_rule_and_a_method(page, tiny, photo):
    upload(shorten(page), "ask", photo)
    unfold(page, "Settings", "Views")
    box(page, "blur").check()
    box(page, "Rule").select_option("fading")
    press(page, "Ask")
    finished(page, "ask")
    press(page, "Contrast with blur")
    finished(page, "ask")
    case = downloaded_case(page, page.locator("#ask"))
    assert (case.selected, case.settings.rule, case.answer) == ("blur", "fading", answers(page)[1])
    blurred = tiny.ask(
        photo,
        QUESTION,
        style="yes-no",
        contrast=random_picture().filter(ImageFilter.GaussianBlur(8)),
        **SHORT,
    )
    assert case.views[-1].distance == pytest.approx(blurred.views[1].distance, abs=1e-4)

    box(page, "Method").select_option("Spoiled")
    press(page, "Ask")
    finished(page, "ask")
    expect(page.locator(f"{CARDS}[data-name=careless]")).to_contain_text("do not look closely")
