"""Progress reports and cancellation for slow work.

Slow work calls `report` now and then. A caller receives those reports by running the work inside
`with listening(callback)`, and cancels it by raising `Stopped` from the callback.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from vlmcd.errors import VlmcdError

Listener = Callable[[str, float | None], object]  # given a status, and the fraction done if it is known

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class Stopped(VlmcdError):
    def __init__(self, message: str = "Stopped.") -> None:
        super().__init__(message)


def listener() -> Listener | None:
    """The current callback, for work that starts its own threads: they do not inherit it."""
    return _listener.get()


def report(status: str = "", share: float | None = None) -> None:
    if listen := listener():
        listen(status, share)


@contextmanager
def listening(listen: Listener | None) -> Iterator[None]:
    token = _listener.set(listen)
    try:
        yield
    finally:
        _listener.reset(token)
