"""The Why? sections, and the marks on doubtful claims."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import (
    ask,
    box,
    downloaded_case,
    finished,
    open_tab,
    press,
    settled,
    shorten,
    upload,
    written,
)

pytestmark = pytest.mark.browser


def test_a_clicked_word_gets_a_map_that_belongs_to_its_result_alone(page, photos):
    section = page.locator("#ask-why")
    expect(section.locator(".vl-word").first).to_be_hidden()
    upload(shorten(page), "ask", photos[0])
    page.evaluate("() => vlmcd.set({'ask.method': 'plain', 'ask.opening': 'A cat'})")
    ask(page, "What is it?")
    finished(page, "ask")

    page.locator("#ask-summary .vl-said").click(position={"x": 5, "y": 15})
    expect(section.get_by_role("img", name="The evidence for “A”")).to_be_visible()
    section.locator("button.vl-word").nth(1).click()
    expect(section.locator("[aria-pressed=true]")).to_contain_text("cat")
    press(section, "Hide the hot region and ask again")
    expect(section.locator(".vl-hidden-test q")).to_contain_text("A cat")
    press(section, "Layer by layer")
    expect(section.locator(".vl-lens")).to_contain_text("With the picture, “cat”")
    first, second = downloaded_case(settled(page), page.locator("#ask")).plain.maps
    assert second.layers and not first.layers
    assert (first.text, first.hidden) == ("A", None) and second.hidden.text.startswith("A cat")

    box(section, "A text of your own").fill("A <i>table")
    press(section, "Score and go on")
    expect(section.locator("#ask-why-own-scores .vl-word small").first).to_be_visible()
    expect(section.locator("#ask-why-own-scores")).to_contain_text("from “A <i>table”")

    upload(page, "ask", photos[1])
    status = section.locator("#ask-why-own-status")
    # The forced opening stays with its picture, so the settings have changed too.
    expect(status).to_have_text("This result is earlier, as the picture and settings changed: press Ask.")
    for part in ("map", "words", "own-scores"):
        expect(section.locator(f"#ask-why-{part} [data-earlier]")).to_have_count(1)
    press(section, "Score and go on")
    expect(status).to_have_text("The picture and settings changed since that result: press Ask first.")

    ask(page, "What else?")
    finished(page, "ask")
    expect(section.locator(".vl-map, #ask-why-own-scores .vl-word, [data-earlier]")).to_have_count(0)
    expect(status).to_have_text("")


def test_doubtful_claims_are_marked_after_the_caption_and_can_be_switched_off(page, photos):
    tab = open_tab(shorten(page), "Caption")
    upload(page, "caption", photos[0])
    page.evaluate("() => vlmcd.set({'caption.variants': ['base'], 'caption.opening': 'A cat'})")
    page.evaluate("() => vlmcd.set({'caption.max_new_tokens': 2})")
    press(tab, "Caption")
    finished(page, "caption")
    expect(tab.locator(".vl-written .vl-doubt")).to_contain_text("cat")  # a random model is sure of nothing
    expect(tab.locator(".vl-written .false")).to_have_count(0)
    expect(tab.locator(".vl-reliability")).to_contain_text("no verdict")
    assert downloaded_case(page, tab).captions["base"].claims[0].doubtful

    page.evaluate("() => vlmcd.set({'caption.check': false})")
    press(tab, "Caption")
    finished(page, "caption")
    assert written(page) == {"base": "A cat"}

    upload(page, "caption", photos[1])
    box(tab, "Add an object").fill("dog")
    box(tab, "Add an object").press("Enter")
    expect(page.get_by_text("The picture changed since that result")).to_be_visible()
    expect(box(tab, "dog is there")).to_have_count(0)
