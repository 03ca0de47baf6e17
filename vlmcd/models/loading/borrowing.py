"""Checks a transformers model that the user has loaded, and builds a backend on it."""

import copy
from pathlib import Path
from typing import Any

import torch
import transformers

from vlmcd.errors import VlmcdError
from vlmcd.models.loading.build import dtype_name, model_info
from vlmcd.models.loading.digests import loaded_digest
from vlmcd.models.loading.download import HUB_ID
from vlmcd.models.loading.planning import family_of, measure
from vlmcd.models.memory import AUTOMATIC, estimate
from vlmcd.models.running.borrowed import BorrowedBackend
from vlmcd.settings import Precision


def borrow_backend(model: Any, processor: Any, precision: Precision, device: object) -> BorrowedBackend:
    classes = transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    if not isinstance(model, classes.get(type(getattr(model, "config", None)), ())):
        raise VlmcdError(
            f"A {type(model).__name__} cannot be loaded: give a Hub id, a folder, or a model from "
            "AutoModelForImageTextToText (for a PEFT model, its get_base_model())."
        )
    if not (hasattr(processor, "tokenizer") and hasattr(processor, "image_processor")):
        raise VlmcdError("A loaded model needs its processor: give processor=, from AutoProcessor.")
    if precision not in AUTOMATIC or device is not None:
        raise VlmcdError("A loaded model keeps its own precision and device: convert or move it first.")

    source = model.config.name_or_path
    is_hub_id = HUB_ID.fullmatch(source) and not Path(source).is_dir()
    name = source if is_hub_id else Path(source).name or type(model).__name__
    family = family_of(name, model.config)(model, copy.deepcopy(processor))
    quantised = ", quantised weights" if getattr(model, "is_quantized", False) else ""
    info = model_info(  # with no revision, as the user may have changed the weights since they were read
        family,
        id=name,
        precision=precision,
        arithmetic=dtype_name(model.dtype) + quantised,
        device=model.device.type,
    )
    size, _ = measure(type(family), model.config)
    needs = estimate(size, "full" if model.dtype == torch.float32 else "half", info.device)
    return BorrowedBackend(family, info, needs, lambda: loaded_digest(model, processor))
