"""Imports the libraries that only some measures need."""

from importlib import import_module
from typing import Any

from vlmcd.errors import VlmcdError


def import_optional(name: str) -> Any:
    """Imports the library, or tells the user how to install it."""
    try:
        return import_module(name)
    except ModuleNotFoundError:
        package = name.partition(".")[0]
        raise VlmcdError(
            f'This measure needs {package}: run `pip install ".[measures]"` in your clone.'
        ) from None
