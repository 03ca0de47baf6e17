"""Converts a NumPy array or a tensor to a picture, and refuses one whose layout or range is unclear."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from PIL import Image

from vlmcd.errors import VlmcdError

CHANNELS = (1, 3, 4)
OVERSHOOT = 0.25  # how far resizing can take a value past black or white, as a share of the range
NORMALISED = 8  # no standardised picture has values above this


@runtime_checkable
class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


def array_picture(array: Any, max_pixels: int) -> Image.Image:
    """Channels may come first or last. If both fit, they are taken as first in a tensor, last in an array."""
    tensor = hasattr(array, "detach")
    if tensor:
        array = (array.float() if array.is_floating_point() else array).numpy(force=True)
    values = np.asarray(array)
    if values.ndim == 4 and len(values) == 1:
        values = values[0]
    if values.ndim == 2:
        values = values[..., None]
    elif values.ndim == 3 and len(values) in CHANNELS and (tensor or values.shape[2] not in CHANNELS):
        values = np.moveaxis(values, 0, 2)
    if values.ndim != 3 or values.shape[2] not in CHANNELS or not values.size:
        raise VlmcdError(
            f"An array of shape {np.shape(array)} is not one picture: it needs a height, a width, "
            "and 1, 3 or 4 channels."
        )
    if values.dtype.kind not in "buif":
        raise VlmcdError(f"A picture's array must hold real numbers, not {values.dtype}.")
    if values[..., 0].size > max_pixels:
        raise VlmcdError(f"The picture is over the limit of {max_pixels // 10**6} megapixels.")
    if values.dtype != np.uint8:
        scaled = np.multiply(values, 255 / _white(values), dtype=np.float32)
        values = scaled.clip(0, 255, out=scaled).round(out=scaled).astype(np.uint8)
    return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)


def _white(values: np.ndarray) -> int:
    """The value that stands for white."""
    low, high = float(values.min()), float(values.max())
    if values.dtype == np.uint16 and high > 255:
        return 65535
    if values.dtype.kind in "bf" and low >= -OVERSHOOT and high <= 1 + OVERSHOOT:
        return 1
    in_bytes = low >= -255 * OVERSHOOT and high <= 255 * (1 + OVERSHOOT) and high > NORMALISED
    if in_bytes if values.dtype.kind == "f" else low >= 0 and high <= 255:
        return 255
    raise VlmcdError(
        f"The picture's values run from {low:.3g} to {high:.3g}: give them from 0 to 1 or from 0 to 255, "
        "before any normalising."
    )
