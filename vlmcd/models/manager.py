"""Loads models on demand, once, and keeps them within a memory budget. Importing this needs no torch."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from threading import Lock, RLock
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

from vlmcd.cases.types import ModelInfo
from vlmcd.config import ServerConfig, on_zerogpu
from vlmcd.errors import VlmcdError
from vlmcd.models import zerogpu
from vlmcd.models.download import OnProgress, fetch
from vlmcd.models.memory import PRECISIONS, is_float32
from vlmcd.settings import look_up

if TYPE_CHECKING:
    from vlmcd.model import Model
    from vlmcd.models.planning import Plan

Result = TypeVar("Result")
Key = tuple[str, str]  # a model's name, and its precision as asked for


@dataclass
class Slot:
    model: "Model"
    bytes: int
    users: int = 1


@dataclass(frozen=True)
class Loaded:
    name: str
    info: ModelInfo
    bytes: int  # as estimated, with its caches full
    users: int


@dataclass(frozen=True)
class Status:
    kind: str  # cuda, mps or cpu
    device: str
    capacity: int
    in_use: int  # measured now
    budget: int
    loaded: tuple[Loaded, ...]  # the least recently used first


class ModelManager:
    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self._slots: dict[Key, Slot] = {}  # the least recently used first
        # Brief, and re-entrant because collecting an abandoned generator ends its `use` at any moment.
        self._books = RLock()
        self._building = Lock()  # one model at a time makes room and takes it
        self._arriving: WeakValueDictionary[Key, Lock] = WeakValueDictionary()
        self._on_zerogpu = None
        if on_zerogpu():
            self._on_zerogpu = zerogpu.runner(lambda: self._take(self._key(None, None), None).model)

    @cached_property
    def budget(self) -> int:
        from vlmcd.models import devices

        return devices.budget(self.config.memory_budget)

    @contextmanager
    def use(
        self, name: str | None = None, precision: str | None = None, on_progress: OnProgress | None = None
    ) -> Iterator["Model"]:
        """The model, which stays loaded until the block ends. The block may end on another thread."""
        key = self._key(name, precision)
        slot = self._take(key, on_progress)
        try:
            yield slot.model
        finally:
            with self._books:
                slot.users -= 1
                self._slots[key] = self._slots.pop(key)

    def run(
        self,
        name: str | None,
        precision: str | None,
        job: Callable[..., Iterator[Result]],
        *args: Any,
        on_progress: OnProgress | None = None,
    ) -> Generator[Result, None, None]:
        """Yields what `job(model, *args)` yields. Closing the generator lets go of the model.

        On ZeroGPU the job runs in another process, so it is a module-level function, and its arguments
        and results pickle.
        """
        with self.use(name, precision, on_progress) as model:
            yield from self._on_zerogpu(job, *args) if self._on_zerogpu else job(model, *args)

    def unload(self, name: str | None = None) -> None:
        """Frees this model, at every precision."""
        name = self.config.check_model(name)
        with self._books:
            keys = [key for key in list(self._slots) if key[0] == name]
            if any(self._slots[key].users for key in keys):
                raise VlmcdError(f"{name} is in use: unload it when its work is done.")
            leaving = [self._slots.pop(key) for key in keys]
        free(leaving)

    def status(self) -> Status:
        from vlmcd.models import devices

        with self._books:
            slots = list(self._slots.items())
        loaded = tuple(Loaded(name, slot.model.info, slot.bytes, slot.users) for (name, _), slot in slots)
        return Status(
            devices.kind(), devices.describe(), devices.capacity(), devices.in_use(), self.budget, loaded
        )

    def _key(self, name: str | None, precision: str | None) -> Key:
        checked = look_up("precision", self.config.check_precision(precision), PRECISIONS)
        return self.config.check_model(name), checked

    def _take(self, key: Key, on_progress: OnProgress | None) -> Slot:
        """The model's slot, with one more user. Whoever asks while it loads waits for that same load."""
        with self._books:
            arriving = self._arriving.setdefault(key, Lock())
        if on_progress and key not in self._slots:
            on_progress("Getting the model ready", None)
        with arriving:
            with self._books:
                if slot := self._slots.get(key):
                    slot.users += 1
                    return slot
            from vlmcd.models.planning import plan

            chosen = plan(*key, self.budget)
            fetch(chosen.files, on_progress)  # before making room, so that a failed download evicts nothing
            with self._building:
                free(self._evict(chosen))
                slot = Slot(self._build(chosen, on_progress), chosen.estimate.total)
                with self._books:
                    self._slots[key] = slot
            return slot

    def _evict(self, plan: "Plan") -> list[Slot]:
        with self._books:
            slots = dict(self._slots)
            excess = sum(slot.bytes for slot in slots.values()) + plan.estimate.total - self.budget
            leaving = []
            for key, slot in slots.items():
                if excess > 0 and not slot.users:
                    leaving.append(key)
                    excess -= slot.bytes
            if excess > 0:
                raise VlmcdError(
                    f"There is no room for {plan.files.name} beside the models in use: try again in a moment."
                )
            return [self._slots.pop(key) for key in leaving]

    def _build(self, plan: "Plan", on_progress: OnProgress | None) -> "Model":
        from vlmcd.model import Model
        from vlmcd.models import devices
        from vlmcd.models.loading import build

        with ExitStack() as paused:
            # transformers switches torch's default dtype for all threads, which would change their results.
            if not is_float32(plan.estimate.precision, devices.kind()):
                with self._books:
                    others = list(self._slots.values())
                for slot in others:
                    paused.enter_context(slot.model.backend.running())
            return Model(build(plan, on_progress))


def free(slots: list[Slot]) -> None:
    """Empties each backend, so that a variable or a traceback that still refers to it holds no weights."""
    if not slots:
        return
    from vlmcd.models import devices
    from vlmcd.tasks.recording import token_text

    token_text.cache_clear()  # its keys hold tokenizers, of tens of megabytes each
    for slot in slots:
        slot.model.backend.clear_caches()
        del slot.model.backend.family
    devices.release()
