"""See a vision-language model hallucinate, and what contrastive decoding and EOS debiasing do about it."""

import os
from typing import TYPE_CHECKING

from vlmcd.errors import VlmcdError
from vlmcd.settings import DEFAULT_MODEL, Precision, Settings

if TYPE_CHECKING:
    from vlmcd.model import Model

__all__ = ["Settings", "VlmcdError", "load"]


def load(model: str | os.PathLike[str] = DEFAULT_MODEL, precision: Precision = "auto") -> "Model":
    """A model from the Hugging Face Hub or from a folder, on the best device that there is."""
    from vlmcd.model import Model  # here, so that importing vlmcd does not wait for torch
    from vlmcd.models.loading import load_backend

    return Model(load_backend(os.fspath(model), precision))
