"""How long work says where it is, and the one way in which it is stopped.

Work calls `report`. Whoever follows that work listens, and stops it by raising `Stopped` there.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from vlmcd.errors import VlmcdError

Listener = Callable[[str, float | None], object]  # a status, and the share that is done if it is known

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class Stopped(VlmcdError):
    def __init__(self, message: str = "Stopped.") -> None:
        super().__init__(message)


def listener() -> Listener | None:
    """For work that reports from threads of its own, which do not inherit the listener."""
    return _listener.get()


def report(status: str = "", share: float | None = None) -> None:
    if listen := listener():
        listen(status, share)


@contextmanager
def listening(listen: Listener) -> Iterator[None]:
    token = _listener.set(listen)
    try:
        yield
    finally:
        _listener.reset(token)
