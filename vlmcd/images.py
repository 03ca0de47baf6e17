"""Loads a user's picture as upright sRGB, the way a picture viewer shows it, or refuses it with a reason."""

import functools
import io
import itertools
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from vlmcd.arrays import SupportsArray, array_picture
from vlmcd.errors import VlmcdError

MAX_BYTES = 40_000_000
MAX_PIXELS = 120_000_000
MAX_SIDE = 65_535  # Pillow keeps a pointer per row, so a one-pixel column costs far more than its area
WORKING_SIDE = 2048  # larger pictures are reduced to this

# Pillow reads many more, but some of those start other programs (EPS) and few are pictures that people have.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF", "PPM")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif", ".heic", ".heif", ".hif"}
    | {".gif", ".bmp", ".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm"}
)

_STRIP_PIXELS = 2_000_000

Picture = str | os.PathLike[str] | Image.Image | bytes | IO[bytes] | SupportsArray


def load_image(source: Picture) -> Image.Image:
    """Return a new upright RGB picture without metadata, at most `WORKING_SIDE` pixels on a side.

    A file, by its path, open or as bytes, gives its first frame. A PIL image gives its current frame.
    An array or a tensor is RGB, RGBA or grey. The source is left as it was.
    """
    if isinstance(source, bytes | bytearray | memoryview):
        return load_image_bytes(bytes(source), "The picture")
    if hasattr(source, "read"):
        return load_image_bytes(_contents(source), Path(str(getattr(source, "name", "The picture"))).name)
    if isinstance(source, SupportsArray) and not isinstance(source, str):  # NumPy's own strings are both
        source = array_picture(source, MAX_PIXELS)
    if isinstance(source, Image.Image):
        name = Path(os.fsdecode(getattr(source, "filename", ""))).name or "The picture"
        with _explaining_faults(name):
            _check_dimensions(source, name)
            return _as_viewed(source, _working_size(source.size))
    if not isinstance(source, str | os.PathLike):
        kinds = "a path, an open file, bytes, a PIL image, an array or a tensor"
        raise VlmcdError(f"A picture must be {kinds}, not {type(source).__name__}.")
    if isinstance(source, str) and re.match(r"\w\w+://|data:", source):
        raise VlmcdError("Pictures are not fetched from URLs: save the picture and give its file.")
    path = Path(source)
    name = path.name or "The picture"
    with _explaining_faults(name):
        if not path.is_file():
            raise VlmcdError(f"{name} {'is not a file' if path.exists() else 'does not exist'}.")
        return _decode(path, path.stat().st_size, name)


def load_images(sources: Picture | Iterable[Picture]) -> list[Image.Image]:
    """One picture counts as a list of one, and an array with four axes is a batch."""
    one = isinstance(sources, str | bytes | bytearray) or hasattr(sources, "read")
    if one or not isinstance(sources, Iterable) or getattr(sources, "ndim", None) in (2, 3):
        return [load_image(sources)]  # type: ignore[arg-type]
    return [load_image(source) for source in sources]  # type: ignore[arg-type]


def load_image_bytes(data: bytes, name: str) -> Image.Image:
    """Loads a picture from a file's contents. Error messages call the file `name`."""
    with _explaining_faults(name):
        return _decode(io.BytesIO(data), len(data), name)


def _contents(file: Any) -> bytes:
    """Reads an open file from its start and restores its position, so that it can be passed in again."""
    if isinstance(file, io.TextIOBase) or getattr(file, "closed", False):
        raise VlmcdError('A picture\'s file must be open in binary mode: use open(path, "rb").')
    if not (hasattr(file, "seekable") and file.seekable()):
        return file.read(MAX_BYTES + 1)
    position = file.tell()
    file.seek(0)
    data = file.read(MAX_BYTES + 1)
    file.seek(position)
    return data


def find_images(folder: Path) -> list[Path]:
    """The picture files in a folder and below it, sorted, without hidden files and archive leftovers."""
    if not folder.is_dir():
        raise VlmcdError(f"{folder} is not a folder.")
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES and path.is_file() and not is_hidden(path.relative_to(folder))
    )


def is_hidden(relative_path: Path) -> bool:
    """Whether a file is one that its owner does not see, such as those macOS adds to a zip."""
    return any(part.startswith(".") or part == "__MACOSX" for part in relative_path.parts)


@functools.cache
def _prepare_pillow() -> None:
    pillow_heif.register_heif_opener()
    # Pillow starts to warn below our own limit.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@contextmanager
def _explaining_faults(name: str) -> Iterator[None]:
    try:
        yield
    except VlmcdError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_many_pixels(name) from error
    except UnidentifiedImageError as error:
        raise VlmcdError(
            f"{name} is damaged, or is not a JPEG, PNG, WebP, AVIF, HEIC, GIF, BMP or TIFF picture."
        ) from error
    except PermissionError as error:
        raise VlmcdError(f"{name} cannot be read: permission denied.") from error
    except MemoryError as error:
        raise VlmcdError(f"{name} does not fit in the free memory: use a smaller copy.") from error
    except Exception as error:  # decoders raise almost any type on damaged bytes
        raise VlmcdError(f"{name} is damaged and cannot be read as a picture.") from error


def _too_many_pixels(name: str) -> VlmcdError:
    return VlmcdError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels.")


def _check_dimensions(picture: Image.Image, name: str) -> None:
    if picture.width * picture.height > MAX_PIXELS:
        raise _too_many_pixels(name)
    if max(picture.size) > MAX_SIDE:
        raise VlmcdError(f"{name} is over the limit of {MAX_SIDE:,} pixels on a side.")
    if min(picture.size) == 0:
        raise VlmcdError(f"{name} has no pixels.")


def _decode(file: Path | io.BytesIO, byte_count: int, name: str) -> Image.Image:
    if byte_count > MAX_BYTES:
        raise VlmcdError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB.")
    _prepare_pillow()
    with Image.open(file, formats=FORMATS) as picture:
        _check_dimensions(picture, name)  # only the header has been read so far
        size = _working_size(picture.size)
        if size != picture.size:
            picture.draft(None, size)  # JPEG can decode at a half, a quarter or an eighth of its size
        return _as_viewed(picture, size)


def _working_size(size: tuple[int, int]) -> tuple[int, int]:
    scale = min(1.0, WORKING_SIDE / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _as_viewed(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    picture.load()
    small = _to_srgb(_reduced(picture, size), picture.info.get("icc_profile"))
    small.getexif()[ExifTags.Base.Orientation] = _orientation(picture)
    upright = ImageOps.exif_transpose(small)
    upright.info = {}
    return upright


def _orientation(picture: Image.Image) -> int:
    try:
        return int(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # like a viewer, show the pixels even if the metadata is damaged
        return 1


def _reduced(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    """The picture at `size`, opaque and with 8 bits a channel. It is converted in strips to save memory."""
    width, height = picture.size
    factor = max(1, max(picture.size) // WORKING_SIDE)
    rows = factor * max(1, _STRIP_PIXELS // (width * factor))
    white = _white_level(picture)
    mode = _opaque(picture.crop((0, 0, 1, 1)), white).mode
    averaged = Image.new(mode, (-(-width // factor), -(-height // factor)))
    for top in range(0, height, rows):
        strip = _opaque(picture.crop((0, top, width, min(top + rows, height))), white)
        averaged.paste(strip.reduce(factor), (0, top // factor))
    return averaged.resize(size, Image.Resampling.LANCZOS, box=(0, 0, width / factor, height / factor))


def _white_level(picture: Image.Image) -> float | None:
    """The value that stands for white in a grey picture of over 8 bits; None for any other picture."""
    if picture.mode.startswith("I;16"):
        return 65535
    if picture.mode not in ("I", "F"):
        return None
    # These modes state no range, so take the smallest usual one that holds the values.
    peak = float(np.nan_to_num(picture.getextrema()[1]))
    return next((level for level in (1, 255, 65535) if peak <= level), peak)


def _opaque(strip: Image.Image, white: float | None) -> Image.Image:
    """Convert to L, RGB or CMYK, whichever the picture's colour profile describes, over a white page."""
    if white is not None:
        values = np.nan_to_num(np.asarray(strip, dtype=np.float32))
        if "transparency" in strip.info:
            values[values == strip.info["transparency"]] = white
        return Image.fromarray((values.clip(0, white) * (255 / white)).round().astype(np.uint8))
    if strip.mode == "CMYK":
        return strip
    mode = "L" if strip.mode in ("1", "L", "LA", "La") else "RGB"
    if not strip.has_transparency_data:
        return strip.convert(mode)
    layer = strip.convert(mode + "A")
    page = Image.new(mode, strip.size, "white")
    page.paste(layer.convert(mode), mask=layer.getchannel("A"))
    return page


def _to_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    if not profile:
        return picture.convert("RGB")
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), picture.mode, "RGB")
    except (OSError, TypeError, ImageCms.PyCMSError):  # viewers ignore a damaged or mismatched profile
        return picture.convert("RGB")
    if picture.mode == "RGB" and _only_rounds(transform):
        return picture
    return transform.apply(picture)


def _only_rounds(transform: ImageCms.ImageCmsTransform) -> bool:
    """Whether the profile is one of sRGB's many copies, which differ from each other by rounding."""
    colours = np.array([list(itertools.product(range(15, 256, 48), repeat=3))], dtype=np.uint8)
    converted = np.asarray(transform.apply(Image.fromarray(colours)), dtype=int)
    return bool(np.abs(converted - colours).max() <= 3)
