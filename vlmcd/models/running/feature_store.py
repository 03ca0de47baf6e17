"""Keeps the vision encoder's features on disk, for the example pictures and for evaluation runs.

Features are found by the encoder's input and the model's weights. An entry that is damaged counts as missing.
"""

import hashlib
import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated

import diskcache
import torch
from platformdirs import user_cache_path
from pydantic import Field
from safetensors.torch import load, save
from torch import Tensor

from vlmcd.cases.credit import credits_by_digest
from vlmcd.cases.types import ModelInfo
from vlmcd.files import BytesOnlyDisk
from vlmcd.methods.views import View
from vlmcd.models.memory import GB, gigabytes_variable

GigabytesOrZero = Annotated[float, Field(ge=0, allow_inf_nan=False)]
DEFAULT_GIGABYTES = 8
CHECKSUM_BYTES = 32
RUN_SHARE = 0.9  # of the size limit, which leaves room for the cache's own index
DISK_ERRORS = OSError, sqlite3.Error, diskcache.Timeout  # a full or read-only disk costs only time


def shows_an_example(view: View) -> bool:
    """Whether the view is made from an example picture that no visitor has painted on."""
    match view.key[0]:
        case (str(), (int(width), int(height))) as digest:
            return digest in credits_by_digest((width, height))
    return False


class FeatureStore:
    """`model_digest` identifies the model's weights, and `takes` says which views may be stored."""

    def __init__(
        self, info: ModelInfo, model_digest: Callable[[], str], takes: Callable[[View], bool] = lambda _: True
    ) -> None:
        self.folder = Path(os.environ.get("VLMCD_FEATURES_DIR") or user_cache_path("vlmcd") / "features")
        limit = gigabytes_variable("VLMCD_FEATURES_GB", GigabytesOrZero)
        self.most_bytes = round(GB * (DEFAULT_GIGABYTES if limit is None else limit))
        self._info = info
        self._model_digest = model_digest
        self._takes = takes
        self._used: dict[str, int] = {}  # the size of each entry that this run has read or written

    @cached_property
    def _encoder(self) -> bytes:
        """Everything besides the pixels that decides the features. It is empty if the weights are unknown."""
        facts = self._info.arithmetic, self._info.device, sorted(self._info.versions.items())
        return repr((digest, *facts)).encode() if (digest := self._model_digest()) else b""

    def key(self, view: View, inputs: list[Tensor]) -> str | None:
        """The key for the features of these encoder inputs, or None if they are not to be stored."""
        if not (self.most_bytes and self._takes(view) and self._encoder):
            return None
        content = save({str(place): tensor.contiguous() for place, tensor in enumerate(inputs)})
        return hashlib.sha256(self._encoder + content).hexdigest()

    def _open(self) -> diskcache.Cache:
        return diskcache.Cache(
            self.folder, disk=BytesOnlyDisk, eviction_policy="least-recently-used", cull_limit=2
        )

    def read(self, key: str) -> tuple[Tensor, float] | None:
        """The features, and the seconds that encoding them took."""
        with suppress(*DISK_ERRORS), self._open() as cache:
            entry = cache.get(key, b"")
            if hashlib.sha256(entry[CHECKSUM_BYTES:]).digest() == entry[:CHECKSUM_BYTES]:
                self._used[key] = len(entry)
                tensors = load(entry[CHECKSUM_BYTES:])
                return tensors["hidden"], float(tensors["seconds"])
        return None

    def write(self, key: str, hidden: Tensor, seconds: float) -> None:
        """Stops storing once this run fills the cache, or each photo would evict one that is needed next."""
        content = save({"hidden": hidden.cpu().contiguous(), "seconds": torch.tensor(seconds)})
        with suppress(*DISK_ERRORS), self._open() as cache:
            limit = min(self.most_bytes, (cache.volume() + shutil.disk_usage(self.folder).free) // 2)
            if sum(self._used.values()) + len(content) <= RUN_SHARE * limit:
                cache.reset("size_limit", limit)
                cache.set(key, hashlib.sha256(content).digest() + content)
                self._used[key] = len(content)
