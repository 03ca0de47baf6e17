"""Draws and preprocesses views, and runs the vision encoder on them."""

import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import torch
from PIL import Image
from torch import Tensor

from vlmcd.errors import VlmcdError
from vlmcd.methods.views import View, add_noise
from vlmcd.models.family import Family, Features, Pixels
from vlmcd.models.running.feature_store import FeatureStore
from vlmcd.progress import announce_slow_step

MemberT = TypeVar("MemberT")


@dataclass(frozen=True)
class Encoded:
    features: Features
    picture: Image.Image  # as the model got it
    seconds: float

    def size(self) -> int:
        return self.features.hidden.nbytes + 4 * self.picture.width * self.picture.height


def grouped(items: Iterable[MemberT], key: Callable[[MemberT], Hashable]) -> list[list[MemberT]]:
    groups: dict[Hashable, list[MemberT]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def encode_together(family: Family, all_pixels: Sequence[Pixels]) -> list[Tensor]:
    """Calls the encoder once for each input shape. Results are copied, so none keeps the batch in memory."""
    hidden: dict[int, Tensor] = {}
    for rows in grouped(range(len(all_pixels)), lambda row: all_pixels[row]["pixel_values"].shape):
        batch = {name: torch.cat([all_pixels[row][name] for row in rows]) for name in family.encoder_inputs}
        parts = family.encode(batch).chunk(len(rows))
        hidden |= {row: part.clone() for row, part in zip(rows, parts, strict=True)}
    return [hidden[row] for row in range(len(all_pixels))]


def prepare(family: Family, views: Sequence[View]) -> list[tuple[Pixels, Image.Image]]:
    """For each view, the encoder's input and the picture which that input shows."""
    if not family.can_tile and any(view.tiling for view in views):
        raise VlmcdError(f"{family.name} has no high-resolution tiling: switch that setting off.")

    def normalise(view: View, picture: Image.Image) -> tuple[Pixels, Image.Image]:
        pixels = family.preprocess(picture, view.tiling)
        if view.noise:
            pixels["pixel_values"] = add_noise(pixels["pixel_values"], *view.noise)
        return pixels, family.shown(pixels)

    if len(views) == 1:
        return [normalise(views[0], views[0].draw())]
    with ThreadPoolExecutor() as pool:  # this thread draws them, as a plug-in may seed a global generator
        return list(pool.map(normalise, views, (view.draw() for view in views)))


def encode_views(family: Family, views: Sequence[View], store: FeatureStore | None = None) -> list[Encoded]:
    start = time.perf_counter()
    prepared = prepare(family, views)
    preparing = (time.perf_counter() - start) / len(views)
    inputs = [[pixels[name] for name in family.encoder_inputs] for pixels, _ in prepared]
    keys = {row: key for row, view in enumerate(views) if store and (key := store.key(view, inputs[row]))}
    found = {row: stored for row, key in keys.items() if store and (stored := store.read(key))}
    missing = [row for row in range(len(views)) if row not in found]
    if missing:
        announce_slow_step()
    start = time.perf_counter()
    all_hidden = encode_together(family, [prepared[row][0] for row in missing])
    seconds = preparing + (time.perf_counter() - start) / max(1, len(missing))
    for row, hidden in zip(missing, all_hidden, strict=True):
        found[row] = hidden, seconds
        if store and row in keys:
            store.write(keys[row], hidden, seconds)
    return [
        Encoded(
            Features(found[row][0].to(family.encoder.device), family.layout(pixels)), picture, found[row][1]
        )
        for row, (pixels, picture) in enumerate(prepared)
    ]
