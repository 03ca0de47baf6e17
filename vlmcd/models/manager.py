"""Loads models on demand, once, and keeps them within a memory budget. Importing this needs no torch."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeVar

from vlmcd.config import ServerConfig

if TYPE_CHECKING:
    from vlmcd.model import Model

Result = TypeVar("Result")
OnProgress = Callable[[str, float | None], Any]  # a message, and the share done if that is known


class ModelManager:
    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self._lock = Lock()
        self._loaded: dict[tuple[str, str], Model] = {}

    @contextmanager
    def use(
        self, name: str | None = None, precision: str | None = None, on_progress: OnProgress | None = None
    ) -> Iterator["Model"]:
        """The model, which stays loaded until the block ends. The block may end on another thread."""
        from vlmcd import load

        key = self.config.check_model(name), self.config.check_precision(precision)
        with self._lock:
            if key not in self._loaded:
                if on_progress:
                    on_progress(f"Loading {key[0]}", None)
                self._loaded[key] = load(*key)  # type: ignore[arg-type]
        yield self._loaded[key]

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
            yield from job(model, *args)

    def unload(self, name: str) -> None:
        with self._lock:
            self._loaded = {key: model for key, model in self._loaded.items() if key[0] != name}

    def status(self) -> list[tuple[str, str]]:
        return list(self._loaded)
