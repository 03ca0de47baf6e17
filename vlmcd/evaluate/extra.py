"""The libraries that only the heavy measures need."""

from importlib import import_module
from typing import Any

from vlmcd.errors import VlmcdError


def extra_module(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        package = name.partition(".")[0]
        raise VlmcdError(
            f'This measure needs {package}: run `pip install ".[measures]"` in your clone.'
        ) from None
