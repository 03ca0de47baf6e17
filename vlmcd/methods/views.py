"""The altered copies of a picture: VSCoDe's seven views, a user's own, and the parts that methods cut out.

Every view keeps the original's size, so that a model gives each the same number of tokens.
"""

import hashlib
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from vlmcd.errors import VlmcdError
from vlmcd.methods.tensor import Tensor
from vlmcd.settings import OWN_VIEW, Box, Settings, look_up

BLANK_GREY = (128, 128, 128)


@dataclass(frozen=True)
class View:
    """A picture that is drawn only when needed. Equal views give a model the same input."""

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
    """A separate seed for each use, so that leaving one use out does not change the others."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])


def random_box(side: float, seed: int) -> Box:
    generator = random.Random(seed)
    left, top = generator.uniform(0, 1 - side), generator.uniform(0, 1 - side)
    return left, top, min(left + side, 1), min(top + side, 1)


def pixel_box(box: Box, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """The box in pixels. It covers at least one, however small the picture is."""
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
    import torch

    betas = torch.linspace(-6, 6, 1000).sigmoid() * (0.005 - 1e-5) + 1e-5
    kept = (1 - betas).cumprod(0)[step]
    noise = torch.randn(pixels.shape, generator=torch.Generator().manual_seed(seed))
    return kept.sqrt() * pixels + (1 - kept).sqrt() * noise


def digest_of(picture: Image.Image) -> tuple[str, tuple[int, int]]:
    return hashlib.sha256(picture.tobytes()).hexdigest(), picture.size


BLANK = View(("blank",), lambda: Image.new("RGB", (512, 512), BLANK_GREY))  # encoded once, for all pictures


class Views:
    """One picture's views, by name. The built-in ones are not drawn until a model needs them."""

    def __init__(self, picture: Image.Image, settings: Settings, own: Image.Image | None = None) -> None:
        self.picture, self.settings, self._own = picture, settings, own
        self._digest = digest_of(picture)
        self._made = {"original": View((self._digest,), lambda: picture, settings.tiling)}

    def __getitem__(self, name: str) -> View:
        if name not in self._made:
            self._made[name] = look_up("view", name, RECIPES)(self)
        return self._made[name]

    def seed(self, use: str) -> int:
        """A seed that differs between pictures and between uses, and is the same in every run."""
        return derive_seed(self.settings.seed, self._digest, use)

    def altered(self, key: object, alter: Callable[[Image.Image], Image.Image]) -> View:
        return View((self._digest, key), lambda: alter(self.picture), self.settings.tiling)

    def part(self, box: Box) -> View:
        return replace(self.altered("part", lambda picture: crop(picture, box)), boxes=(box,))

    def without(self, boxes: Sequence[Box]) -> View:
        return replace(self.altered("without", lambda picture: black_out(picture, boxes)), boxes=tuple(boxes))

    def drawn(self, picture: Image.Image) -> View:
        """Any picture as a view. Its cache key is a hash of its pixels, so it is never stale."""
        fitted = picture.convert("RGB").resize(self.picture.size, Image.Resampling.BICUBIC)
        return View((digest_of(fitted),), lambda: fitted, self.settings.tiling)

    def own(self) -> View:
        if self._own is None:
            raise VlmcdError(
                "Paint on the picture or give a second one as the contrast, or choose another method."
            )
        return self.drawn(self._own)


RECIPES: dict[str, Callable[[Views], View]] = {
    OWN_VIEW: Views.own,
    "color": lambda v: v.altered("color", ImageOps.invert),
    "flip": lambda v: v.altered("flip", lambda picture: picture.transpose(Image.Transpose.ROTATE_180)),
    "crop": lambda v: v.part(random_box(v.settings.crop_side, v.seed("crop"))),
    "erase": lambda v: v.without([random_box(v.settings.erase_side, v.seed("erase"))]),
    "sharp": lambda v: v.altered(
        v.settings.sharpness, lambda picture: ImageEnhance.Sharpness(picture).enhance(v.settings.sharpness)
    ),
    "edge": lambda v: v.altered("edge", edges),
    "noise": lambda v: replace(v["original"], noise=(v.settings.noise_step, v.seed("noise"))),
}
_SETTINGS = {"crop": "crop_side", "erase": "erase_side", "sharp": "sharpness", "noise": "noise_step"}


def settings_of(*names: str) -> tuple[str, ...]:
    """The settings that these views read."""
    return tuple(_SETTINGS[name] for name in names if name in _SETTINGS)
