"""Recognises the example pictures by their pixels, so that a case on one of them carries its credit."""

import json
from functools import cache
from pathlib import Path

from PIL import Image

from vlmcd.images import load_image

PICTURES = Path(__file__).parents[1] / "examples" / "pictures"


@cache
def example_credits() -> dict[Path, str]:
    """The author and the licence of each picture."""
    listed = json.loads(PICTURES.with_suffix(".json").read_text(encoding="utf-8"))
    return {PICTURES / entry["file"]: f"{entry['credit']}. {entry['licence']}" for entry in listed}


def known_credit(picture: Image.Image | None) -> str:
    """The credit of the example that has exactly these pixels, or an empty string."""
    for path, credit in example_credits().items():
        if picture and picture.size == _size(path) and picture.tobytes() == _pixels(path):
            return credit
    return ""


@cache
def _size(path: Path) -> tuple[int, int]:
    with Image.open(path) as picture:
        return picture.size


@cache
def _pixels(path: Path) -> bytes:
    return load_image(path).tobytes()
