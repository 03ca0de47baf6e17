"""Times each feature through Python, the API, the page and the command, on small and on phone photos."""

import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import typer
from gradio_client import handle_file
from PIL import ExifTags, Image, ImageOps
from playwright.sync_api import Page, sync_playwright

import vlmcd
from benchmarks.limit import timed
from benchmarks.load import connect
from benchmarks.sides import FIRST, SECOND
from benchmarks.speed import spread
from tests.browser import conftest as browser
from tests.serving import serving
from vlmcd.images import find_images, load_image
from vlmcd.methods.variants import DEFAULT_VARIANTS
from vlmcd.model import Model

NEW, FURTHER, MAP = "A new photo", "Another question on it", "A word's map"
CAPTIONS, CHECKED, HUNT = "Three captions, with claims marked", "A checked caption", "A whole hunt"
FEATURES = NEW, FURTHER, MAP, CAPTIONS, CHECKED, HUNT
PHONE_SIZE = 4032, 3024
TURNED_RIGHT = 6  # the EXIF orientation of a phone that is held upright

Timings = Iterator[tuple[str, float]]  # a feature's title, and its seconds


@dataclass(frozen=True)
class RoundPhotos:
    """Each of these features gets a photo that is in no cache."""

    ask: Path
    captions: Path
    checked: Path
    hunt: Path


def as_phone_photo(photo: Path, folder: Path) -> Path:
    """A 12-megapixel copy. It is stored on its side, and its grain gives it a real file's size."""
    pixels = np.asarray(load_image(photo).transpose(Image.Transpose.ROTATE_90).resize(PHONE_SIZE))
    grain = np.random.default_rng(0).integers(-6, 7, pixels.shape, dtype=np.int16)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = TURNED_RIGHT
    copy = folder / f"phone-{photo.stem}.jpg"
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(copy, quality=92, exif=exif)
    return copy


def in_python(model: Model, photos: RoundPhotos) -> Timings:
    cases = []
    for title, question in ((NEW, FIRST), (FURTHER, SECOND)):
        yield title, timed(lambda asked: cases.append(model.ask(photos.ask, asked)), question)
    yield MAP, timed(model.explain, cases[-1])
    yield CAPTIONS, timed(lambda: model.with_claims(model.caption(photos.captions)))
    yield CHECKED, timed(model.caption, photos.checked, "checked")
    yield HUNT, timed(model.hunt, photos.hunt)


def through_api(client: Any, work: Path, photos: RoundPhotos) -> Timings:
    """It asks about a mirrored copy, because the API and the page share the server's cache."""
    with Image.open(photos.ask) as picture:
        ImageOps.mirror(picture).save(work / "mirrored.jpg", quality=92, exif=picture.getexif())
    for title, question in ((NEW, FIRST), (FURTHER, SECOND)):
        yield title, timed(client.predict, handle_file(work / "mirrored.jpg"), question, api_name="/ask")


def on_page(page: Page, photos: RoundPhotos) -> Timings:
    def run(panel: str, tab: str = "", photo: Path | None = None) -> None:
        if photo:
            browser.upload(page, tab, photo)
        page.evaluate("(panel) => vlmcd.run(panel)", panel)  # without the time that Playwright takes to press
        page.wait_for_function("document.body.classList.contains('vl-settled')", polling=20)

    def at_rest(*arguments: Any) -> float:
        browser.settled(page).wait_for_timeout(500)  # so that nothing is still being drawn
        return timed(run, *arguments)

    browser.open_tab(page, "Ask")
    browser.box(page, "Question").fill(FIRST)
    yield NEW, at_rest("ask", "ask", photos.ask)
    browser.box(page, "Question").fill(SECOND)
    yield FURTHER, at_rest("ask")
    yield MAP, at_rest("ask-why-map")
    yield HUNT, at_rest("hunt", "ask", photos.hunt)
    run("ask")  # or the server would encode that photo's views in the background, and slow the next timings
    browser.open_tab(page, "Caption")
    for title, photo, variants in (
        (CAPTIONS, photos.captions, DEFAULT_VARIANTS),
        (CHECKED, photos.checked, ["checked"]),
    ):
        fields = {"caption.variants": variants, "caption.check": title == CAPTIONS}
        page.evaluate("(fields) => vlmcd.set(fields)", fields)
        yield title, at_rest("caption", "caption", photo)
    if faults := page.locator(".vl-status.error").all_text_contents():
        sys.exit(f"The page failed: {faults}")


def as_command(model: str, photos: RoundPhotos) -> Timings:
    """Each command is a process of its own, which loads the model and has no photo in its cache."""

    def command(*arguments: str | Path) -> None:
        line = [sys.executable, "-m", "vlmcd", *map(str, arguments), "--model", model]
        subprocess.run(line, check=True, capture_output=True)

    yield NEW, timed(command, "ask", photos.ask, FIRST)
    yield MAP, timed(command, "look", photos.ask, SECOND)
    yield CHECKED, timed(command, "caption", photos.checked, "--variants", "checked")
    yield HUNT, timed(command, "hunt", photos.hunt)


def main(folder: Path, rounds: int = 2, model: str = vlmcd.DEFAULT_MODEL) -> None:
    """A round takes four photos, and times them small and at 12 megapixels. Four more are a warm-up."""
    paths = find_images(folder)
    seconds: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        work = Path(name)
        sizes: dict[str, Callable[[Path], Path]] = {
            "small": lambda photo: photo,
            "12 MP": lambda photo: as_phone_photo(photo, work),
        }
        page = browser.launch(playwright).new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(300_000)
        with serving(model, work) as server:
            page.goto(server.url)
            client, loaded = connect(server), vlmcd.load(model)
            interfaces: dict[str, Callable[[RoundPhotos], Timings]] = {
                "Python": lambda photos: in_python(loaded, photos),
                "API": lambda photos: through_api(client, work, photos),
                "Page": lambda photos: on_page(page, photos),
                "Command": lambda photos: as_command(model, photos),
            }
            for warm_up in ("Python", "Page"):
                list(interfaces[warm_up](RoundPhotos(*paths[-4:])))
            for number, size in product(range(rounds), sizes):
                photos = RoundPhotos(*map(sizes[size], paths[4 * number : 4 * number + 4]))
                for interface, timings in interfaces.items():
                    for feature, taken in timings(photos):
                        seconds[feature, size, interface].append(taken)
            client.close()

    print(f"| Seconds: median (range) | Photo | {' | '.join(interfaces)} |\n|---|---|--:|--:|--:|--:|")
    for feature, size in product(FEATURES, sizes):
        print(f"| {feature} | {size} |", *(f"{spread(seconds[feature, size, one])} |" for one in interfaces))


if __name__ == "__main__":
    typer.run(main)
