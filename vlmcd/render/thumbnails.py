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


def jpeg_bytes(picture: Image.Image, longest_side: int) -> bytes:
    file = io.BytesIO()
    reduced(picture, longest_side).save(file, "JPEG", quality=85)
    return file.getvalue()


def thumbnail(picture: Image.Image) -> Thumbnail:
    if id(picture) not in _by_picture:
        jpeg = jpeg_bytes(picture, LONGEST_SIDE)
        digest = hashlib.sha256(jpeg).hexdigest()[:32]
        _by_picture[id(picture)] = by_digest.setdefault(digest, Thumbnail(digest, jpeg))
        weakref.finalize(picture, _by_picture.pop, id(picture), None)
    return _by_picture[id(picture)]


def data_url(picture: Image.Image, longest_side: int = LONGEST_SIDE) -> str:
    jpeg = thumbnail(picture).jpeg if longest_side == LONGEST_SIDE else jpeg_bytes(picture, longest_side)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
