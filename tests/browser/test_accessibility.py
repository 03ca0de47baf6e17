import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.conftest import open_tab
from vlmcd.ui.page import TABS

pytestmark = pytest.mark.browser


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 390)])
def test_every_tab_fits_the_window_and_our_markup_has_no_serious_violation(visit, scheme, width):
    page = visit(color_scheme=scheme, viewport={"width": width, "height": 900})
    faults = []
    for title in TABS:
        expect(open_tab(page, title).locator(".vl:visible").first).to_be_visible()
        found = Axe().run(page, context=".html-container").response["violations"]
        serious = [violation for violation in found if violation["impact"] in ("serious", "critical")]
        faults += [
            (title, violation["id"], node["html"]) for violation in serious for node in violation["nodes"]
        ]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((title, "wider than the window"))
    assert faults == []
