import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import vlmcd
from tests.browser.conftest import (
    bring,
    download,
    open_tab,
    press,
    settled,
)
from tests.saved import ASK_FILE, CAPTION_FILE, MARKUP, saying
from vlmcd.examples import stored_case
from vlmcd.learn.lessons import LESSONS

pytestmark = pytest.mark.browser


def serious_violations(page, context):
    found = Axe().run(page, context=context).response["violations"]
    return [(v["id"], n["html"]) for v in found if v["impact"] in ("serious", "critical") for n in v["nodes"]]


@pytest.mark.parametrize(("scheme", "width"), [("light", 390), ("dark", 1440)])
def test_every_lesson_fits_and_is_accessible(visit, scheme, width):
    page = visit(color_scheme=scheme, viewport={"width": width, "height": 900})
    learn = open_tab(page, "Learn")
    for number in range(1, len(LESSONS) + 1):
        expect(learn.get_by_text(f"Lesson {number} of")).to_be_visible()
        assert serious_violations(page, ".vl-course") == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if number < len(LESSONS):
            press(learn, "Next lesson")


def test_a_case_is_saved_found_again_downloaded_reopened_and_deleted(visit, tmp_path):
    ask = visit().locator("#ask")
    ask.get_by_label("Title").fill(MARKUP)
    ask.get_by_label("Tags").fill("week-3")
    press(ask, "Save case")
    settled(ask.page)

    page = visit()
    page.locator("#ask").get_by_label("Question").fill("Another question")
    cases = open_tab(page, "Cases")
    expect(cases.locator(".vl-entries")).to_contain_text("week-3")
    cases.get_by_label("Filter").fill("no such words")
    expect(cases.get_by_text("No case matches.")).to_be_visible()
    cases.get_by_label("Filter").fill("week-3")
    cases.locator(".vl-entries button").click()
    expect(cases.locator("#case-shown h2")).to_have_text(MARKUP)
    assert serious_violations(page, "#cases .html-container") == []
    saved = vlmcd.open_case(download(page, cases, "Case file").path())
    assert (saved.title, saved.views) == (MARKUP, stored_case("ask").views)
    assert download(page, cases, "PDF").path().read_bytes().startswith(b"%PDF")
    assert download(page, cases, "Export the list as HTML").suggested_filename == "cases.html"

    press(cases, "Open in Ask")
    expect(page.locator("#ask").get_by_label("Question")).to_have_value(saved.question)
    open_tab(page, "Cases")
    page.once("dialog", lambda dialog: dialog.accept())
    press(cases, "Delete")
    expect(cases.get_by_text("No case matches.")).to_be_visible()


def test_files_are_opened_rerun_edited_and_compared(page, tiny, photo, tmp_path):
    path = vlmcd.save_case(tiny.ask(photo, "A fresh one?", max_new_tokens=4), tmp_path / "fresh.zip")
    (tmp_path / "<b>bad.zip").write_text("no zip")
    press(page.locator("#ask"), "Pin")
    cases = open_tab(page, "Cases")
    bring(page, path, tmp_path / "<b>bad.zip")
    expect(page.get_by_text("bad.zip is damaged")).to_be_visible()
    press(cases, "Re-run")
    expect(cases.locator("#rerun-pair")).to_contain_text("The two runs wrote the same tokens.")
    bring(page, ASK_FILE)
    expect(cases.locator("#rerun-status")).not_to_contain_text("changed")
    expect(cases.locator("#rerun-pair")).to_be_empty()
    cases.get_by_role("button", name="A fresh one?").click()
    press(settled(page).locator("#cases"), "Compare with pinned")
    expect(cases.locator("#case-pair .vl-differences")).to_contain_text(stored_case("ask").model.id)
    expect(cases.locator("#case-pair .vl-sides .vl-case")).to_have_count(2)
    assert serious_violations(page, "#case-pair") == []
    cases.get_by_role("button", name="Edit the title").click()
    cases.get_by_label("Title").fill("Renamed")
    expect(cases.locator(".vl-entries [aria-current]")).to_contain_text("Renamed")


def test_an_exported_file_works_offline(browser, tmp_path):
    cases = [stored_case("ask"), saying(MARKUP, ASK_FILE), saying(MARKUP, CAPTION_FILE)]
    url = vlmcd.export(cases, tmp_path / "handout.html").as_uri()
    with browser.new_context(offline=True) as context:
        page, requests, faults = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.goto(url)
        first = page.locator("#case-1")
        expect(first.locator(".vl-card")).to_have_count(8)
        expect(first.locator("vl-chart .bars").first).to_be_visible()
        first.get_by_role("radio", name="Token 2").first.check()
        expect(first.locator(".vl-step:visible")).to_contain_text("Token 2")
        for number in 2, 3:
            expect(page.locator(f"#case-{number} h2")).to_have_text(MARKUP)
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        assert (requests, faults) == ([url], [])
        assert serious_violations(page, {"exclude": ["#case-2", "#case-3"]}) == []


def test_a_long_exported_file_unpacks_a_cases_inspector_when_asked(browser, tmp_path):
    case = stored_case("ask").model_copy(update={"history": (("Who is it?", "A pilot."),)})
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(vlmcd.export([case] * 7, tmp_path / "class.html").as_uri())
        last = page.locator("#case-7")
        expect(last.locator(".vl-history")).to_contain_text("A pilot.")
        expect(page.locator(".vl-inspector")).to_have_count(0)
        last.get_by_text("Charts and token inspector").click()
        expect(last.locator("vl-chart .bars").first).to_be_visible()
        expect(page.locator(".vl-inspector")).to_have_count(1)
