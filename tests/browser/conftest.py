"""`page` is a new visitor on the page, served with the tiny model. Mark its tests `browser`."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serving import serving

PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def server(tiny_folder, tmp_path_factory):
    with serving(tiny_folder, tmp_path_factory.mktemp("server"), "--precision", "full") as running:
        yield running


def launch(playwright):
    """The Chromium on the PATH, or else the one from `playwright install chromium`."""
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    return playwright.chromium.launch(executable_path=next(found, None))


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def visit(browser, server):
    """Opens the page for one more visitor. Takes the options of Playwright's `new_context`."""
    contexts = []

    def open_page(url=server.url, **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1440, "height": 900}, **options}))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.goto(url)
        expect(page.get_by_role("tab", name="Ask")).to_be_visible()
        return page

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def page(visit):
    return visit()


def open_tab(page, title):
    """Returns the tab's panel."""
    page.get_by_role("tab", name=title, exact=True).click()
    panel = page.locator(f"#{title.lower()}")
    expect(panel).to_be_visible()
    return panel


def finished(page, lane):
    """Waits for the run that was just started in "ask", "caption" or "compare"."""
    expect(page.locator(f"#{lane}-status .done")).to_be_visible()


def upload(page, tab, path):
    page.locator(f"#{tab}-picture input[type=file]").set_input_files(path)
    expect(page.locator(f"#{tab}-status")).to_contain_text("New picture")


def unfold(page, *titles):
    for title in titles:
        page.get_by_role("button", name=re.compile(f"^{title}")).click()
