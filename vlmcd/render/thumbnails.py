"""Small JPEG copies of pictures for HTML. Each is made once, and is cached while its picture is in memory."""

import base64
import hashlib
import io
import weakref
from dataclasses import dataclass

from PIL import Image

LONGEST_SIDE = 512


@dataclass(frozen=True)
class Thumbnail:
    digest: str
    jpeg: bytes


by_digest: weakref.WeakValueDictionary[str, Thumbnail] = weakref.WeakValueDictionary()
_by_picture: dict[int, Thumbnail] = {}  # by id, as a picture is not hashable


def reduced(picture: Image.Image, longest_side: int) -> Image.Image:
    """An RGB copy that is no larger than this."""
    small = picture.convert("RGB")
    small.thumbnail((longest_side, longest_side))
    return small


def thumbnail(picture: Image.Image) -> Thumbnail:
    if id(picture) not in _by_picture:
        file = io.BytesIO()
        reduced(picture, LONGEST_SIDE).save(file, "JPEG", quality=85)
        digest = hashlib.sha256(file.getvalue()).hexdigest()[:32]
        _by_picture[id(picture)] = by_digest.setdefault(digest, Thumbnail(digest, file.getvalue()))
        weakref.finalize(picture, _by_picture.pop, id(picture), None)
    return _by_picture[id(picture)]


def data_url(picture: Image.Image) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(thumbnail(picture).jpeg).decode()
