"""Draws and preprocesses views, and runs the vision encoder on them."""

import time
from collections.abc import Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from vlmcd.errors import VlmcdError
from vlmcd.grouping import grouped
from vlmcd.methods.views import View, add_noise
from vlmcd.models.family import Family, Features, Pixels
from vlmcd.models.running.feature_store import FeatureStore
from vlmcd.progress import announce_slow_step

MOST_THREADS = 8  # each holds a photo at its full size


@dataclass(frozen=True)
class Encoded:
    features: Features
    picture: Image.Image  # as the model got it
    seconds: float

    def size(self) -> int:
        return self.features.hidden.nbytes + 4 * self.picture.width * self.picture.height


def encode_together(family: Family, all_pixels: Sequence[Pixels]) -> list[Tensor]:
    """Calls the encoder once for each input shape. Results are copied, so none keeps the batch in memory."""
    hidden: dict[int, Tensor] = {}
    for rows in grouped(range(len(all_pixels)), lambda row: all_pixels[row]["pixel_values"].shape).values():
        batch = {name: torch.cat([all_pixels[row][name] for row in rows]) for name in family.encoder_inputs}
        parts = family.encode(batch).chunk(len(rows))
        hidden |= {row: part.clone() for row, part in zip(rows, parts, strict=True)}
    return [hidden[row] for row in range(len(all_pixels))]


class PreparedView(NamedTuple):
    pixels: Pixels  # the encoder's input
    picture: Image.Image  # what that input shows
    seconds: float


def prepare(family: Family, view: View) -> PreparedView:
    if view.tiling and not family.can_tile:
        raise VlmcdError(f"{family.name} has no high-resolution tiling: switch that setting off.")
    start = time.perf_counter()
    pixels = family.preprocess(view.draw(), view.tiling)
    if view.noise:
        pixels["pixel_values"] = add_noise(pixels["pixel_values"], *view.noise)
    return PreparedView(pixels, family.shown(pixels), time.perf_counter() - start)


class ViewPreparer:
    """Draws and preprocesses views on other threads. For a large photo that can take as long as encoding.

    No plug-in's code runs on those threads, as a plug-in's view is already drawn when it is made.
    """

    def __init__(self, family: Family) -> None:
        self.family = family
        self.started: dict[Hashable, Future[PreparedView]] = {}

    def start(self, views: Sequence[View]) -> None:
        """Starts on these views, and forgets any others that were started and never taken."""
        threads = ThreadPoolExecutor(MOST_THREADS)
        self.started = {
            view.identity: self.started.get(view.identity) or threads.submit(prepare, self.family, view)
            for view in views
        }
        threads.shutdown(wait=False)

    def take(self, views: Sequence[View]) -> list[PreparedView]:
        if any(view.identity not in self.started for view in views):
            self.start(views)
        return [self.started.pop(view.identity).result() for view in views]


def encode_views(preparer: ViewPreparer, views: Sequence[View], store: FeatureStore | None) -> list[Encoded]:
    family = preparer.family
    prepared = preparer.take(views)
    inputs = [[one.pixels[name] for name in family.encoder_inputs] for one in prepared]
    keys = {row: key for row, view in enumerate(views) if store and (key := store.key(view, inputs[row]))}
    found = {row: stored for row, key in keys.items() if store and (stored := store.read(key))}
    missing = [row for row in range(len(views)) if row not in found]
    if missing:
        announce_slow_step()
    start = time.perf_counter()
    all_hidden = encode_together(family, [prepared[row].pixels for row in missing])
    encoding = (time.perf_counter() - start) / max(1, len(missing))
    for row, hidden in zip(missing, all_hidden, strict=True):
        seconds = prepared[row].seconds + encoding
        found[row] = hidden, seconds
        if store and row in keys:
            store.write(keys[row], hidden, seconds)
    encoded = []
    for row, (pixels, picture, _) in enumerate(prepared):
        hidden, seconds = found[row]
        features = Features(hidden.to(family.encoder.device), family.layout(pixels))
        encoded.append(Encoded(features, picture, seconds))
    return encoded
