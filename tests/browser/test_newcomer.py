"""What somebody sees who opens the page for the first time."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import open_tab, press, settled

pytestmark = pytest.mark.browser


def test_a_phones_first_screen_says_what_this_is_and_what_happened(visit):
    page = visit(viewport={"width": 390, "height": 740}, has_touch=True)
    for part in ("#purpose", "#ask-picture img", "#ask .contrasted", "#ask .vl-headline"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(page.locator("#ask .vl-headline")).to_contain_text("the model is wrong, and VSCoDe corrects it")
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    popover = page.get_by_role("dialog", name="Explanation")
    for tab, terms in {"Ask": ("first token", "L2", "Gain"), "Caption": ("EOS", "COCO", "adapter")}.items():
        for term in terms:
            open_tab(page, tab).get_by_role("button", name=term, exact=True).first.tap()
            expect(popover).to_be_in_viewport(ratio=1)
            page.keyboard.press("Escape")
    page.keyboard.press("Enter")  # the focus is back on the last term
    popover.get_by_role("link").tap()
    expect(page.locator("#learn [aria-current]")).to_contain_text("Captions")
    expect(popover).to_be_hidden()


def test_details_start_folded_and_save_is_beside_the_result(page):
    for title in ("Ask", "Caption"):
        tab = open_tab(page, title)
        expect(tab.locator(".vl-inspector, .vl-curves")).to_have_count(0)
        press(tab.locator(".result"), "Save")
        expect(settled(page).locator(".vl-messages")).to_contain_text(re.compile("Saved"))
        expect(tab.locator(".vl-saving")).to_contain_text("Saved in Cases")
