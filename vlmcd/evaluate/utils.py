"""Small functions that all parts of evaluation use."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import Any, TypeVar

from vlmcd.errors import VlmcdError

ElementT = TypeVar("ElementT")
KeyT = TypeVar("KeyT")


def grouped(elements: Iterable[ElementT], key: Callable[[ElementT], KeyT]) -> dict[KeyT, list[ElementT]]:
    groups: dict[KeyT, list[ElementT]] = {}
    for element in elements:
        groups.setdefault(key(element), []).append(element)
    return groups


def batched(elements: Sequence[ElementT], size: int) -> list[list[ElementT]]:
    return [list(elements[start : start + size]) for start in range(0, len(elements), size)]


def json_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def import_optional(name: str) -> Any:
    """Imports a library that only some measures need, or tells the user how to install it."""
    try:
        return import_module(name)
    except ModuleNotFoundError:
        package = name.partition(".")[0]
        raise VlmcdError(
            f'This measure needs {package}: run `pip install ".[measures]"` in your clone.'
        ) from None
