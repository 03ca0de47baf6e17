"""Asking, captioning, rerunning, verifying and training. Each task turns a request into its result."""

from collections import deque
from collections.abc import Iterable
from typing import TypeVar

UpdateT = TypeVar("UpdateT")


def last(updates: Iterable[UpdateT]) -> UpdateT:
    """Runs a streaming task to its end, and returns its final update."""
    return deque(updates, maxlen=1)[0]
