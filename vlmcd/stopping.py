"""Ends work that is no generator, and so cannot simply be closed: a download, a load or a beam search."""

import threading
from contextvars import ContextVar

from vlmcd.errors import VlmcdError

STOP: ContextVar[threading.Event] = ContextVar("stop")  # of the request that is running


class Stopped(VlmcdError):
    pass


def stop_if_asked() -> None:
    if (stop := STOP.get(None)) and stop.is_set():
        raise Stopped("Stopped.")
