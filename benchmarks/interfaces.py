"""Times the same requests through Python, the API, the page and the command, in turn."""

import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import typer
from gradio_client import handle_file
from playwright.sync_api import Page, sync_playwright

import vlmcd
from benchmarks.limit import timed
from benchmarks.load import connect
from benchmarks.sides import FIRST, SECOND
from benchmarks.speed import spread
from tests.browser import conftest as browser
from tests.serving import serving
from vlmcd.images import find_images

SHOWS = "([part, text]) => document.querySelector(part)?.textContent.includes(text)"
REQUESTS = {FIRST: "New photo", SECOND: "Another question on it"}


def through_page(page: Page, photo: Path, question: str) -> None:
    """Uploads the photo if it is new, asks the typed question, and waits until the result is drawn."""
    if question == FIRST:
        browser.upload(page, "ask", photo)
    page.evaluate("vlmcd.run('ask')")  # as Enter does, without the time that Playwright takes to press it
    page.wait_for_function(SHOWS, arg=["#ask-summary", question.partition("?")[0]], polling=20)
    page.wait_for_function(SHOWS, arg=["#ask-status", "Done"], polling=20)


def command(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "vlmcd", *arguments], check=True, capture_output=True)


def main(folder: Path, photos: int = 5, model: str = vlmcd.DEFAULT_MODEL) -> None:
    """Each interface gets its own photos, because they share a cache. The first photo is a warm-up."""
    paths = iter(find_images(folder))
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as work, sync_playwright() as playwright:
        page = browser.launch(playwright).new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(300_000)
        with serving(model, Path(work)) as server:
            paint = timed(lambda: (page.goto(server.url), page.wait_for_selector("#ask-cards .selected")))
            client = connect(server)
            loaded = vlmcd.load(model)
            interfaces: dict[str, Callable[[Path, str], object]] = {
                "Python": loaded.ask,
                "API": lambda photo, question: client.predict(handle_file(photo), question, api_name="/ask"),
                "Page": partial(through_page, page),
            }
            for _ in range(photos + 1):
                for name, ask in interfaces.items():
                    photo = next(paths)
                    for question in REQUESTS:
                        browser.box(page, "Question").fill(question)
                        page.wait_for_timeout(500)  # so that nothing is still being drawn
                        seconds[name, question].append(timed(ask, photo, question))
            client.close()

    print(f"| Seconds: median (range) | {' | '.join(interfaces)} |\n|---|---|---|---|")
    for question, title in REQUESTS.items():
        print(f"| {title} | {' | '.join(spread(seconds[name, question][1:]) for name in interfaces)} |")
    print(f"\nThe worked example is drawn {paint:.1f} s after the server listens, while the model loads.")
    print(f"`vlmcd --help`: {median(timed(command, '--help') for _ in range(3)):.2f} s")
    print(f"`vlmcd ask`, with loading: {timed(command, 'ask', next(paths), FIRST, '--model', model):.1f} s")


if __name__ == "__main__":
    typer.run(main)
