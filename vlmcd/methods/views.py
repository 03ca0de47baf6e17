"""The altered copies of a picture: VSCoDe's seven views, and those that other methods need.

Every view keeps the original's size, so that a model gives each the same number of tokens.
"""

import hashlib
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from torch import Tensor

from vlmcd.settings import ZOOMS, Box, Settings

BLANK_GREY = (128, 128, 128)


@dataclass(frozen=True)
class View:
    """A recipe for a picture. Views that are equal give a model the same input."""

    key: tuple[object, ...]
    draw: Callable[[], Image.Image] = field(compare=False)
    tiling: bool = False
    noise: tuple[int, int] | None = None  # diffusion step and seed, applied after normalisation
    boxes: tuple[Box, ...] = ()  # the parts of the original that were kept or blacked out

    @property
    def identity(self) -> tuple[object, ...]:
        """A cache key that does not keep the picture alive."""
        return self.key, self.tiling, self.noise, self.boxes


def derive_seed(*parts: object) -> int:
    """A seed of its own for each use, so that leaving one use out changes no other."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])


def random_box(side: float, seed: int) -> Box:
    generator = random.Random(seed)
    left, top = generator.uniform(0, 1 - side), generator.uniform(0, 1 - side)
    return left, top, min(left + side, 1), min(top + side, 1)


def pixel_box(box: Box, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """At least one pixel, however small the picture."""
    width, height = size
    left, top = min(round(box[0] * width), width - 1), min(round(box[1] * height), height - 1)
    return left, top, max(round(box[2] * width), left + 1), max(round(box[3] * height), top + 1)


def crop(picture: Image.Image, box: Box) -> Image.Image:
    return picture.crop(pixel_box(box, picture.size)).resize(picture.size, Image.Resampling.BICUBIC)


def black_out(picture: Image.Image, boxes: Sequence[Box]) -> Image.Image:
    picture = picture.copy()
    for box in boxes:
        picture.paste((0, 0, 0), pixel_box(box, picture.size))
    return picture


def edges(picture: Image.Image) -> Image.Image:
    return picture.convert("L").filter(ImageFilter.FIND_EDGES).convert("RGB")


def add_noise(pixels: Tensor, step: int, seed: int) -> Tensor:
    """VCD's forward diffusion on normalised pixels. The result is not clamped."""
    betas = torch.linspace(-6, 6, 1000).sigmoid() * (0.005 - 1e-5) + 1e-5
    kept = (1 - betas).cumprod(0)[step]
    noise = torch.randn(pixels.shape, generator=torch.Generator().manual_seed(seed))
    return kept.sqrt() * pixels + (1 - kept).sqrt() * noise


def make_views(picture: Image.Image, settings: Settings) -> dict[str, View]:
    """Every view by name. None is drawn until a model needs it."""
    digest = hashlib.sha256(picture.tobytes()).hexdigest(), picture.size
    kept = random_box(settings.crop_side, derive_seed(settings.seed, "crop"))
    erased = random_box(settings.erase_side, derive_seed(settings.seed, "erase"))
    noise = settings.noise_step, derive_seed(settings.seed, "noise")
    tiling, sharpness = settings.tiling, settings.sharpness

    def part(box: Box) -> View:
        return View((digest, "part"), lambda: crop(picture, box), tiling, boxes=(box,))

    def without(boxes: tuple[Box, ...]) -> View:
        return View((digest, "without"), lambda: black_out(picture, boxes), tiling, boxes=boxes)

    return {
        "original": View((digest,), lambda: picture, tiling),
        "color": View((digest, "color"), lambda: ImageOps.invert(picture), tiling),
        "flip": View((digest, "flip"), lambda: picture.transpose(Image.Transpose.ROTATE_180), tiling),
        "crop": part(kept),
        "erase": without((erased,)),
        "sharp": View(
            (digest, sharpness), lambda: ImageEnhance.Sharpness(picture).enhance(sharpness), tiling
        ),
        "edge": View((digest, "edge"), lambda: edges(picture), tiling),
        "noise": View((digest,), lambda: picture, tiling, noise),
        "masked": without(settings.boxes),
        # The same for every picture, so that it is encoded once.
        "blank": View(("blank",), lambda: Image.new("RGB", (512, 512), BLANK_GREY)),
        **{name: part(box) for name, box in ZOOMS.items()},
    }
