"""A teacher's own photos, which take the place of the examples on the page."""

import logging
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from vlmcd.errors import VlmcdError
from vlmcd.images import find_images, load_image

MAX_PHOTOS = 24  # all of them stay in memory, and each has a button on the first screen


@dataclass(frozen=True)
class ClassPhoto:
    title: str  # the file's name, without its suffix
    picture: Image.Image


def read_class_photos(folder: Path) -> list[ClassPhoto]:
    """The pictures in a folder and its subfolders, by name. A damaged one is skipped with a warning."""
    paths = find_images(folder)
    if len(paths) > MAX_PHOTOS:
        raise VlmcdError(f"{folder} has {len(paths)} pictures, and the page can offer {MAX_PHOTOS} at most.")
    photos = []
    for path in paths:
        try:
            photos.append(ClassPhoto(path.stem, load_image(path)))
        except VlmcdError as error:
            logging.getLogger("vlmcd").warning("Skipped an example: %s", error)
    if not photos:
        raise VlmcdError(f"There are no readable pictures in {folder}.")
    return photos
