"""A backend on a transformers model that the user has loaded, and that stays as it is."""

import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn
from torch.overrides import TorchFunctionMode

from vlmcd.errors import VlmcdError
from vlmcd.models.cpu import stand_ins
from vlmcd.models.loading.build import backend_for, dtype_name
from vlmcd.models.loading.digests import loaded_digest
from vlmcd.models.loading.download import HUB_ID
from vlmcd.models.loading.planning import family_of, measure
from vlmcd.models.loading.pretrained import quietly
from vlmcd.models.memory import AUTOMATIC, estimate
from vlmcd.models.running.backend import Backend
from vlmcd.settings import Precision


class SharingTensors(TorchFunctionMode):
    """Within it, a tensor's deep copy shares the tensor's memory."""

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0].detach() if func is torch.Tensor.__deepcopy__ else func(*args, **kwargs or {})


def frozen_twin(model: Any) -> Any:
    """New modules and a new config around the same weights, so it takes next to no memory."""
    plain = (weight for weight in model.parameters() if type(weight) is nn.Parameter)  # these would clone
    memo: dict[int, Any] = {id(weight): nn.Parameter(weight.detach(), False) for weight in plain}
    with SharingTensors():
        return copy.deepcopy(model, memo).eval().requires_grad_(False)


def check(model: Any, processor: Any, precision: str, device: object) -> None:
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


def borrow_backend(model: Any, processor: Any, precision: Precision, device: object) -> Backend:
    check(model, processor, precision, device)
    source = model.config.name_or_path
    is_hub_id = HUB_ID.fullmatch(source) and not Path(source).is_dir()
    name = source if is_hub_id else Path(source).name or type(model).__name__
    family_class, twin, kind = family_of(name, model.config), frozen_twin(model), model.device.type
    with quietly():
        twin.set_attn_implementation("sdpa")
    family, arithmetic = family_class(twin, copy.deepcopy(processor)), dtype_name(twin.dtype)
    if getattr(twin, "is_quantized", False):
        arithmetic += ", quantised weights"
    elif (kind, twin.dtype) == ("cpu", torch.float32):
        arithmetic = stand_ins.swap_in(twin, int8=precision == "fast")
    size, _ = measure(family_class, copy.deepcopy(twin.config))
    needs = estimate(size, "full" if twin.dtype == torch.float32 else "half", kind)
    # No revision: the user may have changed the weights since they were read.
    digest = partial(loaded_digest, model, processor)
    return backend_for(
        family, needs, digest, id=name, precision=precision, arithmetic=arithmetic, device=kind
    )
