"""Checks what we assume about Gradio beyond its documentation. Run it after an upgrade of Gradio."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import vlmcd.ui
from tests.browser.conftest import open_tab, unfold

pytestmark = pytest.mark.browser

UI = Path(vlmcd.ui.__file__).parent
UNDOCUMENTED = re.compile(
    r"from gradio\.|is_authenticated|preprocess_data|__type__|FileData\"|data-tab-id"
    r"|\.(gradio-container|html-container|gr-accordion|label-wrap|tab-wrapper|tabitem)\b"
)


def test_only_three_files_rely_on_gradios_internals():
    sources = [path for path in UI.rglob("*") if path.suffix in (".py", ".js", ".css", ".html")]
    relying = {path.name for path in sources if UNDOCUMENTED.search(path.read_text("utf-8"))}
    assert relying == {"gradio_internals.py", "gradio.js", "gradio.css"}


def test_gradios_html_has_the_classes_and_the_behaviour_that_we_rely_on(page):
    page.evaluate("vlmcd.switchTheme()")
    assert page.evaluate("getComputedStyle(document.body).colorScheme") == "dark"
    page.evaluate("vlmcd.unfold(document.getElementById('ask-settings'))")
    unfold(page, "Views")
    expect(page.get_by_label("High-resolution tiles")).to_be_visible()

    open_tab(page, "Caption")
    selectors = re.sub(r"/\*.*?\*/|\{[^{}]*\}", "", (UI / "static/gradio.css").read_text("utf-8"), flags=re.S)
    for name in set(re.findall(r"\.[a-z][\w-]*", selectors)) - {".pending"}:  # only set during an event
        assert page.locator(name).count(), f"Nothing on the page has the class {name}."

    page.reload()  # the open tab is restored by clicking Gradio's button
    expect(page.locator("#caption")).to_be_visible()
