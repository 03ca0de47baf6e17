"""Splits a collection into groups, by a key or by a size."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

ElementT = TypeVar("ElementT")
KeyT = TypeVar("KeyT")


def grouped(elements: Iterable[ElementT], key: Callable[[ElementT], KeyT]) -> dict[KeyT, list[ElementT]]:
    groups: dict[KeyT, list[ElementT]] = {}
    for element in elements:
        groups.setdefault(key(element), []).append(element)
    return groups


def batched(elements: Sequence[ElementT], size: int) -> list[list[ElementT]]:
    return [list(elements[start : start + size]) for start in range(0, len(elements), size)]
