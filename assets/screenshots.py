"""Remakes the screenshots from the worked examples: `python -m assets.screenshots`."""

import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

import vlmcd
from tests.browser.conftest import launch, open_tab
from tests.serving import serving
from vlmcd.examples import stored_case
from vlmcd.settings import DEFAULT_MODEL

SHOTS = {"ask.png": ("Ask", "light"), "ask-dark.png": ("Ask", "dark"), "caption.png": ("Caption", "light")}

with (
    tempfile.TemporaryDirectory() as folder,
    serving(DEFAULT_MODEL, Path(folder)) as server,
    sync_playwright() as playwright,
):
    page = launch(playwright).new_page(viewport={"width": 1440, "height": 900}, device_scale_factor=1.5)
    page.set_default_timeout(120_000)
    for name, (title, scheme) in SHOTS.items():
        page.goto(f"{server.url}/?__theme={scheme}")
        expect(page.locator("#ask-cards .selected .vl-gain")).not_to_contain_text("…")
        result = open_tab(page, title).locator("#ask-cards, #caption-summary").first
        page.mouse.move(0, 0)
        page.wait_for_timeout(1000)  # the bars' transitions
        bottom = result.evaluate("(result) => result.getBoundingClientRect().bottom") + 10
        area = {"x": 0, "y": 0, "width": 1440, "height": bottom}
        page.screenshot(path=Path(__file__).with_name(name), full_page=True, clip=area)

    for name in ("ask", "worse", "zoom", "caption"):
        vlmcd.save_case(stored_case(name), Path(folder, f"{name}.zip"))
    cases = open_tab(page, "Cases")
    cases.locator("input[type=file]").set_input_files(sorted(Path(folder).glob("*.zip")))
    expect(cases.locator(".vl-entries button")).to_have_count(4)
    cases.locator(".vl-entries button", has_text="stacked").click()
    page.wait_for_timeout(12_000)  # until the message about the files has gone
    cases.get_by_text("They are kept in").evaluate("(line) => line.remove()")  # it names a temporary folder
    page.screenshot(path=Path(__file__).with_name("cases.png"))
