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
_before_slow_step: ContextVar[Callable[[], object]] = ContextVar("before_slow_step", default=lambda: None)


class Stopped(VlmcdError):
    def __init__(self, message: str = "Stopped.") -> None:
        super().__init__(message)


def listener() -> Listener | None:
    """The current callback, for work that starts its own threads: they do not inherit it."""
    return _listener.get()


def report(status: str = "", share: float | None = None) -> None:
    """Call this between model calls and never during one, because a server may run other jobs here."""
    if listen := listener():
        listen(status, share)


@contextmanager
def listening(listen: Listener | None) -> Iterator[None]:
    token = _listener.set(listen)
    try:
        yield
    finally:
        _listener.reset(token)


def announce_slow_step() -> None:
    """Call this before encoding a view or loading a model, so that a server can let quick jobs go first."""
    _before_slow_step.get()()


@contextmanager
def before_slow_steps(callback: Callable[[], object]) -> Iterator[None]:
    token = _before_slow_step.set(callback)
    try:
        yield
    finally:
        _before_slow_step.reset(token)
