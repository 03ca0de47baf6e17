"""The training pictures: their order, and their frozen features, computed once and kept on disk."""

import io
import random
from pathlib import Path

import torch

from vlmcd.errors import VlmcdError
from vlmcd.files import write_atomically
from vlmcd.images import find_images, load_image
from vlmcd.methods.views import derive_seed
from vlmcd.models.backend import Backend
from vlmcd.models.family import Features


def save_tensors(path: Path, value: object) -> None:
    buffer = io.BytesIO()
    torch.save(value, buffer)
    write_atomically(path, buffer.getvalue())


class Photos:
    def __init__(self, backend: Backend, folder: Path, limit: int | None, work: Path) -> None:
        self.backend, self.work = backend, work
        self.paths = find_images(folder)[:limit]
        self.names = [path.relative_to(folder).with_suffix("").as_posix() for path in self.paths]
        if not self.paths:
            raise VlmcdError(f"There are no pictures in {folder}.")

    def drawn(self, start: int, count: int, seed: int) -> list[int]:
        """Indices from an endless sequence that shuffles the folder anew for each pass."""
        total, order = len(self.paths), []
        for epoch in range(start // total, (start + count - 1) // total + 1):
            order += random.Random(derive_seed(seed, "order", epoch)).sample(range(total), total)
        return order[start % total :][:count]

    def features(self, index: int) -> Features:
        stored, family = self.work / f"{index}.pt", self.backend.family
        if not stored.exists():
            picture = load_image(self.paths[index])
            with self.backend.running():
                pixels = family.preprocess(picture, False)
                save_tensors(stored, (family.encode(pixels).cpu(), family.layout(pixels)))
        return Features(*torch.load(stored, weights_only=True))
