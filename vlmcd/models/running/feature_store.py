"""The vision encoder's features on disk, by content, for the example pictures and for evaluation runs.

Processes share the folder with no lock: a file appears whole, and one that is gone or damaged is a miss.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated

import torch
from PIL import Image
from platformdirs import user_cache_path
from pydantic import Field, TypeAdapter, ValidationError
from safetensors.torch import load, save
from torch import Tensor

from vlmcd.cases.credit import example_credits
from vlmcd.cases.types import ModelInfo
from vlmcd.errors import VlmcdError
from vlmcd.files import write_atomically
from vlmcd.images import load_image
from vlmcd.methods.views import View, digest_of
from vlmcd.models.memory import GB

DEFAULT_GIGABYTES = 8
SUFFIX = ".features"
CHECKSUM_BYTES = 32
COUNTS_PER_BOUND = 100  # a process counts the folder again after writing this share of the bound


def bound() -> int:
    try:
        given = os.environ.get("VLMCD_FEATURES_GB") or DEFAULT_GIGABYTES
        return round(
            GB * TypeAdapter(Annotated[float, Field(ge=0, allow_inf_nan=False)]).validate_python(given)
        )
    except ValidationError:
        raise VlmcdError("VLMCD_FEATURES_GB should be a number of gigabytes, or 0 for none.") from None


@lru_cache(16)
def _example_digests(size: tuple[int, int]) -> set[object]:
    def has_size(path: Path) -> bool:
        with Image.open(path) as picture:
            return picture.size == size

    return {digest_of(load_image(path)) for path in example_credits() if has_size(path)}


def shows_an_example(view: View) -> bool:
    """Whether it is made from an example picture alone. One that a visitor painted on is not."""
    match view.key[0]:
        case (str(), (int(width), int(height))) as digest:
            return digest in _example_digests((width, height))
    return False


class FeatureStore:
    """`model_digest` tells the model's content, and `takes` which views may be kept."""

    def __init__(
        self, info: ModelInfo, model_digest: Callable[[], str], takes: Callable[[View], bool] = lambda _: True
    ) -> None:
        self.folder = Path(os.environ.get("VLMCD_FEATURES_DIR") or user_cache_path("vlmcd") / "features")
        self.most_bytes, self._info, self._model_digest, self._takes = bound(), info, model_digest, takes
        self._opened, self._allowance, self._full = time.time_ns(), 0, False

    @cached_property
    def _encoder(self) -> bytes:
        """All that decides the features beside the pixels. Empty if the weights are not known."""
        digest, info = self._model_digest(), self._info
        return repr((digest, info.arithmetic, info.device, sorted(info.versions.items()))).encode() * bool(
            digest
        )

    def path(self, view: View, inputs: list[Tensor]) -> Path | None:
        """Where the features of these encoder inputs belong, if anywhere."""
        if not (self.most_bytes and self._takes(view) and self._encoder):
            return None
        content = save({str(place): tensor.contiguous() for place, tensor in enumerate(inputs)})
        return self.folder / (hashlib.sha256(self._encoder + content).hexdigest() + SUFFIX)

    def read(self, path: Path) -> tuple[Tensor, float] | None:
        """The features, and the seconds that encoding them took."""
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, content = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
        if hashlib.sha256(content).digest() != checksum:
            return None
        self._mark_used(path)
        tensors = load(content)
        return tensors["hidden"], float(tensors["seconds"])

    def write(self, path: Path, hidden: Tensor, seconds: float) -> None:
        """A full or read-only disk costs only time."""
        if self._full:
            return
        content = save({"hidden": hidden.cpu().contiguous(), "seconds": torch.tensor(seconds)})
        with suppress(OSError, VlmcdError):
            if self._make_room(CHECKSUM_BYTES + len(content)):
                write_atomically(path, hashlib.sha256(content).digest() + content)
                self._mark_used(path)

    def _mark_used(self, path: Path) -> None:
        with suppress(OSError):
            os.utime(path, ns=(time.time_ns(),) * 2)

    def _make_room(self, needed: int) -> bool:
        """Drops the files unused for longest, but none that this run used.

        A run that is too large then keeps its first photos, instead of each pushing out the next one due.
        """
        if needed > self._allowance:
            self.folder.mkdir(parents=True, exist_ok=True)
            files = []
            for path in self.folder.glob("[0-9a-f]" * 64 + SUFFIX):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    files.append((status.st_mtime_ns, status.st_size, path))
            size = sum(size for _, size, _ in files)
            room = min(self.most_bytes, (size + shutil.disk_usage(self.folder).free) // 2) - size
            wanted = max(needed, self.most_bytes // COUNTS_PER_BOUND)
            for used, size, path in sorted(files):
                if room < wanted and used < self._opened:
                    path.unlink(missing_ok=True)
                    room += size
            self._allowance, self._full = min(room, wanted), room < needed
        self._allowance -= needed
        return not self._full
