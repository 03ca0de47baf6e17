"""Loads models on demand, and keeps them within a memory budget. Importing this module does not import torch.

Only the queue's thread loads, runs and unloads models. Any thread may read the status.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from vlmcd import progress
from vlmcd.cases.types import ModelInfo
from vlmcd.methods.views import View, digest_of
from vlmcd.models.loading.download import fetch
from vlmcd.models.memory import PRECISIONS
from vlmcd.serving import zerogpu
from vlmcd.serving.class_photos import ClassPhoto
from vlmcd.serving.config import ServerConfig, on_zerogpu
from vlmcd.settings import look_up

if TYPE_CHECKING:
    from vlmcd.model import Model

YieldT = TypeVar("YieldT")
ModelKey = tuple[str, str]  # a model's name, and its precision as asked for


@dataclass(frozen=True)
class Loaded:
    name: str
    info: ModelInfo
    bytes: int  # an estimate, with its caches full


@dataclass(frozen=True)
class Status:
    kind: str  # cuda, mps or cpu
    device: str
    capacity: int
    in_use: int  # measured now
    budget: int
    loaded: tuple[Loaded, ...]  # the least recently used first


class ModelManager:
    def __init__(self, config: ServerConfig, class_photos: Sequence[ClassPhoto] = ()) -> None:
        self.config = config
        self._class_digests = [digest_of(photo.picture) for photo in class_photos]
        self._models: dict[ModelKey, tuple[Model, Loaded]] = {}  # the least recently used first
        self._on_zerogpu = zerogpu.runner(self.get) if on_zerogpu() else None

    @cached_property
    def budget(self) -> int:
        from vlmcd.models import devices

        return devices.budget(self.config.memory_budget)

    def get(self, name: str | None = None, precision: str | None = None) -> "Model":
        """Loads the model if need be. Callers first check with `Rights` that their client may use it."""
        key = name or self.config.model, look_up("precision", precision or self.config.precision, PRECISIONS)
        loaded = self._models.get(key) or self._load(*key)
        self._models = {other: model for other, model in self._models.items() if other != key} | {key: loaded}
        return loaded[0]

    def run(
        self, name: str | None, precision: str | None, job: Callable[..., Iterator[YieldT]], *args: Any
    ) -> Generator[YieldT, None, None]:
        """Yields what `job(model, *args)` yields.

        On ZeroGPU the job runs in another process, so it must be a module-level function whose
        arguments and results can be pickled.
        """
        model = self.get(name, precision)
        yield from self._on_zerogpu(job, *args) if self._on_zerogpu else job(model, *args)

    def unload(self, name: str | None = None) -> None:
        """Frees this model, at every precision."""
        progress.announce_slow_step()  # so that this never runs while another job is paused on the model
        name = name or self.config.model
        for key in [key for key in self._models if key[0] == name]:
            self._free(key)

    def status(self) -> Status:
        from vlmcd.models import devices

        loaded = tuple(loaded for _, loaded in list(self._models.values()))
        return Status(
            devices.kind(), devices.describe(), devices.capacity(), devices.in_use(), self.budget, loaded
        )

    def _load(self, name: str, precision: str) -> tuple["Model", Loaded]:
        progress.announce_slow_step()
        progress.report("Getting the model ready")  # any pause comes here, and not in the middle of the load
        from vlmcd.model import Model
        from vlmcd.models.loading.build import build
        from vlmcd.models.loading.planning import plan
        from vlmcd.models.running.feature_store import FeatureStore, shows_an_example

        def is_kept_on_disk(view: View) -> bool:
            """Only the features of the photos that the server offers, and never those of a visitor's."""
            return view.key[0] in self._class_digests or shows_an_example(view)

        chosen = plan(name, precision, self.budget)
        fetch(chosen.files)  # before making room, so that a failed download evicts nothing
        while sum(loaded.bytes for _, loaded in self._models.values()) + chosen.estimate.total > self.budget:
            self._free(next(iter(self._models)))
        for other, _ in self._models.values():
            other.backend.fixed_caches.kept.clear()  # on a roomy GPU, these may exceed the estimate
        model = Model(build(chosen))
        model.backend.store = FeatureStore(model.info, model.backend.digest, is_kept_on_disk)
        return model, Loaded(name, model.info, chosen.estimate.total)

    def _free(self, key: ModelKey) -> None:
        """Empties the backend, so that a variable or a traceback that still refers to it holds no weights."""
        from vlmcd.generation.recording import token_text
        from vlmcd.models import devices

        backend = self._models.pop(key)[0].backend
        token_text.cache_clear()  # its keys hold tokenizers, of tens of megabytes each
        backend.clear_caches()
        del backend.family
        devices.release()
