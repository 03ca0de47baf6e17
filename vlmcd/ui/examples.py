"""The strip of examples under a tab's inputs."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from PIL import Image

from vlmcd.examples import Example
from vlmcd.images import load_image
from vlmcd.ui.macros import page_examples
from vlmcd.ui.routes import picture_url
from vlmcd.ui.site import Site, place


@cache
def example_picture(path: Path) -> Image.Image:
    return load_image(path)


def place_examples(
    site: Site, examples: Sequence[Example], fields: Callable[[Example], dict[str, Any]] = lambda example: {}
) -> None:
    """A click sets the tab's picture and these fields, and runs."""
    buttons = []
    for example in examples:
        picture = example_picture(example.picture)
        named = {f"{site.tab}.picture": site.recent.add_picture(picture, lasting=True)}
        buttons.append((example, picture_url(picture), named | fields(example)))
    place(page_examples(buttons, site.tab))
