"""The strip of examples under a tab's inputs."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from PIL import Image

from vlmcd.examples import Example
from vlmcd.images import load_image
from vlmcd.ui import macros
from vlmcd.ui.routes import picture_url
from vlmcd.ui.screen import Field, FieldValues
from vlmcd.ui.site import Site, place


@cache
def example_picture(path: Path) -> Image.Image:
    return load_image(path)


def place_examples(
    site: Site,
    field: Field[str],
    examples: Sequence[Example],
    inputs: Callable[[Example], FieldValues] = lambda example: {},
) -> None:
    """A click sets the picture field and the example's other inputs, and starts the tab's run."""
    if site.class_photos:
        place_class_photos(site, field)
        return
    buttons = []
    for example in examples:
        picture = example_picture(example.picture)
        named = field.to(site.recent.add_picture(picture, lasting=True))
        buttons.append((example, picture_url(picture), named | inputs(example)))
    place(macros.page_examples(buttons, site.tab))


def place_class_photos(site: Site, field: Field[str]) -> None:
    """These have no questions, so pressing one only sets the picture."""
    buttons = []
    for photo in site.class_photos:
        named = field.to(site.recent.add_picture(photo.picture, lasting=True))
        buttons.append((photo.title, picture_url(photo.picture), named))
    place(macros.class_photos(buttons))
