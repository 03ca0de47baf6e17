"""The training pictures: their order, and their vision features, computed once and kept on disk."""

import io
import random
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
from PIL import Image

from vlmcd.adapters.format import Recipe
from vlmcd.errors import VlmcdError
from vlmcd.files import file_digest, write_atomically
from vlmcd.images import find_images, load_image
from vlmcd.methods.views import derive_seed
from vlmcd.models.family import Features
from vlmcd.models.running.backend import Backend
from vlmcd.models.running.encoding import encode_together
from vlmcd.models.running.guard import as_memory_allows

LONGEST_SIDES = (384, 512, 1024)
JPEG_QUALITIES = (60, 95)  # the lowest and the highest


def resave(picture: Image.Image, longest_side: int, quality: int) -> Image.Image:
    """The picture as it looks after being resized and saved as a JPEG."""
    width, height = (max(1, round(side * longest_side / max(picture.size))) for side in picture.size)
    file = io.BytesIO()
    picture.resize((width, height), Image.Resampling.LANCZOS).save(file, "JPEG", quality=quality)
    return Image.open(file).convert("RGB")


def save_tensors(path: Path, value: object) -> None:
    buffer = io.BytesIO()
    torch.save(value, buffer)
    write_atomically(path, buffer.getvalue())


class Photos:
    """A folder's pictures, known by their index. Their features are kept in the folder `work`."""

    def __init__(self, backend: Backend, folder: Path, recipe: Recipe, work: Path) -> None:
        self.backend = backend
        self.recipe = recipe
        self.work = work
        self.paths = find_images(folder)[: recipe.photos]
        self.names = [path.relative_to(folder).with_suffix("").as_posix() for path in self.paths]
        self.digest = cache(lambda index: file_digest(self.paths[index]))
        if not self.paths:
            raise VlmcdError(f"There are no pictures in {folder}.")

    def drawn(self, start: int, count: int) -> list[int]:
        """`count` indices from position `start` of the training order, which is shuffled for each epoch."""
        total = len(self.paths)
        order = []
        for epoch in range(start // total, (start + count - 1) // total + 1):
            order += random.Random(derive_seed(self.recipe.seed, "order", epoch)).sample(range(total), total)
        return order[start % total :][:count]

    def picture(self, index: int) -> Image.Image:
        """The picture to train on, which may be resaved at a random size and quality.

        An adapter trained on photos that were all saved alike lengthens captions much more for such photos.
        """
        picture = load_image(self.paths[index])
        chance = random.Random(derive_seed(self.recipe.seed, "saving", index))
        if chance.random() < 1 - self.recipe.resaved:
            return picture
        return resave(picture, chance.choice(LONGEST_SIDES), chance.randint(*JPEG_QUALITIES))

    def encode(self, indices: Iterable[int]) -> dict[int, str]:
        """Encodes those pictures that have no features yet. Returns the error of each unreadable one."""
        family = self.backend.family
        faults = {}

        def store(batch: Sequence[int]) -> None:
            pixels = {}
            for index in batch:
                try:
                    pixels[index] = family.preprocess(self.picture(index), False)
                except VlmcdError as error:
                    faults[index] = str(error)
            with self.backend.running():
                for index, hidden in zip(pixels, encode_together(family, [*pixels.values()]), strict=True):
                    save_tensors(self.work / f"{index}.pt", (hidden.cpu(), family.layout(pixels[index])))

        missing = [index for index in dict.fromkeys(indices) if not (self.work / f"{index}.pt").exists()]
        list(as_memory_allows(store, missing, self.backend.pictures_per_batch))
        return faults

    def features(self, index: int) -> Features:
        stored = self.work / f"{index}.pt"
        with suppress(Exception):  # it is not there yet, or is damaged
            return Features(*torch.load(stored, weights_only=True))
        stored.unlink(missing_ok=True)
        if faults := self.encode([index]):
            raise VlmcdError(faults[index])
        return Features(*torch.load(stored, weights_only=True))

    def remove_features(self) -> None:
        """Deletes the stored features, and leaves any other file in their folder alone."""
        for index in range(len(self.paths)):
            (self.work / f"{index}.pt").unlink(missing_ok=True)
        with suppress(OSError):
            self.work.rmdir()
