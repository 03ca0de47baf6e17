"""The menu of methods, and a method's own settings."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import ask, box, shorten, unfold, upload

pytestmark = pytest.mark.browser


def test_a_plug_in_is_listed_in_its_group_and_runs_with_its_own_setting(page, photos):
    summary = page.locator(".vl-method-summary span:visible")
    expect(summary).to_contain_text("sways the model most")
    menu = box(page, "Method")
    expect(menu.locator("optgroup[label='Plug-ins'] [value=glance]")).to_have_text("Glance")
    menu.select_option("Glance")
    expect(summary).to_contain_text("barely looks at the picture")

    upload(page, "ask", photos[0])
    shorten(page)
    unfold(page, "Settings", "Each method's own settings")
    box(page, "glance_factor").fill("1")  # the edit then changes nothing
    box(page, "pai_alpha").fill("99")  # out of range, but it is another method's
    ask(page, "What is this?")
    distance = page.locator("[data-name=glance] .vl-distance")
    expect(distance).to_contain_text("0.000")
    box(page, "glance_factor").fill("0.01")
    ask(page, "What is this?")
    expect(distance).not_to_contain_text("0.000")
    expect(page.locator("#ask-summary")).to_contain_text("glance factor 0.01")
