"""Recognises the example pictures by their pixels, so that a case on one of them carries its credit."""

import json
from functools import cache, lru_cache
from pathlib import Path

from PIL import Image

from vlmcd.images import load_image
from vlmcd.methods.views import digest_of

PICTURES = Path(__file__).parents[1] / "examples" / "pictures"


@cache
def example_credits() -> dict[Path, str]:
    """The author and the licence of each picture."""
    listed = json.loads(PICTURES.with_suffix(".json").read_text(encoding="utf-8"))
    return {PICTURES / entry["file"]: f"{entry['credit']}. {entry['licence']}" for entry in listed}


def known_credit(picture: Image.Image | None) -> str:
    """The credit of the example that has exactly these pixels, or an empty string."""
    if picture and (credits := credits_by_digest(picture.size)):
        return credits.get(digest_of(picture), "")
    return ""


@lru_cache(16)
def credits_by_digest(size: tuple[int, int]) -> dict[object, str]:
    """The credits of the examples of this size, by their `digest_of`. No other example is decoded."""

    def has_size(path: Path) -> bool:
        with Image.open(path) as picture:
            return picture.size == size

    return {digest_of(load_image(path)): text for path, text in example_credits().items() if has_size(path)}
