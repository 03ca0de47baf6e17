"""See a vision-language model hallucinate, and what contrastive decoding and EOS debiasing do about it."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

from vlmcd.errors import VlmcdError
from vlmcd.settings import DEFAULT_MODEL, Precision, Settings
from vlmcd.version import __version__ as __version__

if TYPE_CHECKING:
    import torch

    from vlmcd.cases.annotate import annotate, mark
    from vlmcd.cases.display import Cases
    from vlmcd.cases.file import open_case, save_case
    from vlmcd.methods.plugins import register_method, register_rule, register_view
    from vlmcd.model import Model
    from vlmcd.render.export import export, figure

__all__ = [
    "Cases",
    "Settings",
    "VlmcdError",
    "annotate",
    "export",
    "figure",
    "load",
    "mark",
    "open_case",
    "register_method",
    "register_rule",
    "register_view",
    "save_case",
]

_IMPORTED_ON_USE = {
    "Cases": "vlmcd.cases.display",
    "annotate": "vlmcd.cases.annotate",
    "mark": "vlmcd.cases.annotate",
    "export": "vlmcd.render.export",
    "figure": "vlmcd.render.export",
    "open_case": "vlmcd.cases.file",
    **dict.fromkeys(("register_method", "register_rule", "register_view"), "vlmcd.methods.plugins"),
    "save_case": "vlmcd.cases.file",
}


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module 'vlmcd' has no attribute {name!r}")
    return getattr(import_module(_IMPORTED_ON_USE[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pauses the garbage collector, which would spend a second on the objects that importing torch makes."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def load(
    model: "str | os.PathLike[str] | torch.nn.Module" = DEFAULT_MODEL,
    precision: Precision = "auto",
    *,
    device: "str | torch.device | None" = None,
    processor: Any = None,
) -> "Model":
    """A model from the Hugging Face Hub or from a folder, on `device` or else on the fastest device.

    A transformers model that is already loaded needs its `processor`. It runs where it is, unchanged.
    """
    if isinstance(model, str | os.PathLike) and processor is not None:
        raise VlmcdError("Give a processor only with a model that is already loaded: others have their own.")
    with _without_garbage_collection():
        from vlmcd.model import Model  # here, so that importing vlmcd does not wait for torch
        from vlmcd.models.loading.borrowing import borrow_backend
        from vlmcd.models.loading.build import load_backend

        if isinstance(model, str | os.PathLike):
            return Model(load_backend(os.fspath(model), precision, device))
        return Model(borrow_backend(model, processor, precision, device))
