"""`page` is a new visitor on the page, served with the tiny model. Mark its tests `browser`.

`server` is the owner's own, with the documented plug-in. `space` is shared, with a class and a second model.
"""

import re
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

import vlmcd.examples
from tests.conftest import random_picture
from tests.serving import serving

PATIENCE_MS = 90_000
PLUGIN = Path(vlmcd.examples.__file__).with_name("plugin.py")
FLAGS = (
    "--precision",
    "full",
    "--plugin",
    str(PLUGIN.with_name("attention_plugin.py")),
    "--plugin",
    str(Path(__file__).with_name("slow.py")),
)
SHORT = {"max_new_tokens": 6}
expect.set_options(timeout=PATIENCE_MS)


def loaded(server):
    """Waits for its model, so that no test's patience has to cover the import of torch."""
    while (
        "Loaded,"
        not in httpx.post(f"{server.url}/vlmcd/draw/models", json={"key": "k" * 32}, timeout=None).text
    ):
        time.sleep(0.5)
    return server


@pytest.fixture(scope="session")
def server(tiny_folder, tmp_path_factory):
    with serving(tiny_folder, tmp_path_factory.mktemp("server"), *FLAGS, "--plugin", str(PLUGIN)) as running:
        yield loaded(running)
        assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="session")
def second(tmp_path_factory):
    from tests.tiny import smolvlm

    return smolvlm.build(tmp_path_factory.mktemp("models") / "second-model", seed=1)


@pytest.fixture(scope="session")
def space(tiny_folder, second, tmp_path_factory):
    flags = *FLAGS, "--host", "127.0.0.1", "--allowed-models", str(second), "--classroom", "Week 3"
    with serving(tiny_folder, tmp_path_factory.mktemp("space"), *flags, SPACE_ID="owner/name") as running:
        yield loaded(running)
        assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(7):
        random_picture(seed).save(folder / f"{seed}.png")
    return sorted(folder.iterdir())


@pytest.fixture(scope="session")
def adapter(tiny, photos, tmp_path_factory):
    from tests.test_debias import RECIPE

    return tiny.debias(photos[0].parent, tmp_path_factory.mktemp("adapter"), **RECIPE).adapter


def launch(playwright):
    """The Chromium on the PATH, or else the one from `playwright install chromium`."""
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    return playwright.chromium.launch(executable_path=next(found, None))


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def visit(browser, request):
    """Opens the page in a new browser, or in a new tab `beside` a page. Takes `new_context`'s options."""
    contexts, faults = [], []

    def open_page(url=None, beside=None, **options):
        if not beside:
            contexts.append(browser.new_context(**{"viewport": {"width": 1440, "height": 900}, **options}))
        page = (beside.context if beside else contexts[-1]).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(url or (beside.url if beside else request.getfixturevalue("server").url))
        return settled(page)

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(visit):
    return visit()


@contextmanager
def holding(server, point):
    """Jobs wait at "looking" or "writing", or are "slow"."""
    (server.folder / point).touch()
    try:
        yield
    finally:
        (server.folder / point).unlink()


def settled(page):
    """Waits until no action, drawing or run is under way."""
    page.locator("body.vl-settled").wait_for()
    return page


def open_tab(page, title):
    """Returns the tab's panel."""
    page.get_by_role("tab", name=title, exact=True).click()
    page.wait_for_function("(tab) => vlmcd.get('tab') === tab", arg=title.lower())
    panel = settled(page).locator(f"#{title.lower()}")
    expect(panel).to_be_visible()
    return panel


def press(area, name):
    area.get_by_role("button", name=name, exact=True).click()


def box(area, label):
    return area.get_by_label(label, exact=True)


def finished(page, panel):
    """Waits for the run that was just started in "ask", "caption" or "compare"."""
    expect(settled(page).locator(f"#{panel}-status .vl-status")).to_contain_text("Done")


def is_earlier(page, panel):
    return page.locator(f"[id^={panel}-] [data-earlier]").count() > 0


def upload(page, tab, path, field="picture"):
    name = f"{tab}.{field}"
    if page.evaluate("(name) => vlmcd.get(name)", name):
        page.locator(f"#{tab}-{field}").get_by_role("button", name="Remove Image").click()
        page.wait_for_function("(name) => !vlmcd.get(name)", arg=name)
    page.locator(f"#{tab}-{field} input[type=file]").set_input_files(path)
    page.wait_for_function("(name) => /^[0-9a-f]+$/.test(vlmcd.get(name))", arg=name)


def unfold(page, *titles):
    for title in titles:
        page.get_by_role("button", name=re.compile(f"^{title}")).click()


def shorten(page):
    """Sets both tabs' cap on new tokens, as its control would, so that runs are quick."""
    page.evaluate(
        "(n) => vlmcd.set({'ask.max_new_tokens': n, 'caption.max_new_tokens': n})", SHORT["max_new_tokens"]
    )
    return page


def ask(page, question):
    box(page, "Question").fill(question)
    box(page, "Question").press("Enter")


def answers(page):
    return [
        text.removesuffix("hit the cap").removesuffix("(nothing)").strip()
        for text in page.locator("#ask .vl-said").all_text_contents()
    ]


def written(page):
    return {
        caption.get_attribute("data-name"): caption.locator(".vl-written").text_content()
        for caption in page.locator("#caption-summary .vl-caption").all()
    }


def download(page, area, name):
    with page.expect_download() as started:
        press(area, name)
    return started.value


def downloaded_case(page, area):
    return vlmcd.open_case(download(page, area, "Case file").path())


def bring(page, *cases_or_paths, folder=None):
    """Opens case files in the Cases tab, which it returns."""
    paths = [
        each if isinstance(each, Path) else vlmcd.save_case(each, folder / f"{number}.zip")
        for number, each in enumerate(cases_or_paths)
    ]
    cases = open_tab(page, "Cases")
    with page.expect_response("**/cases.receive"):
        cases.locator("input[type=file]").set_input_files(paths)
    settled(page)
    return cases
