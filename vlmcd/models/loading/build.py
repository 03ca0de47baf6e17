"""Loads a model from a Hub id or a folder, and builds its backend."""

import logging
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Any

import torch
import transformers

from vlmcd.cases.types import ModelInfo
from vlmcd.errors import VlmcdError
from vlmcd.models import devices
from vlmcd.models.cpu import fast_layers
from vlmcd.models.family import Family
from vlmcd.models.loading.digests import files_digest
from vlmcd.models.loading.download import fetch
from vlmcd.models.loading.planning import LoadPlan, plan
from vlmcd.models.loading.pretrained import explaining_faults, read_model, stored_dtype
from vlmcd.models.memory import AUTOMATIC, QUANTISED, gigabytes_variable, is_float32, is_out_of_memory
from vlmcd.models.running.backend import Backend
from vlmcd.version import __version__

PACKAGES = "torch", "transformers", "pillow"


def dtype_of(plan: LoadPlan) -> torch.dtype:
    if is_float32(plan.estimate.precision, devices.kind(plan.device)):
        return torch.float32
    return devices.half(plan.config.dtype, plan.device)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def import_bitsandbytes() -> None:
    """Imports it with the `kernels` package hidden. Otherwise it may download a CPU kernel and run it."""
    logging.getLogger("bitsandbytes").setLevel(logging.ERROR)  # it warns about that, and about each cast
    kernels = sys.modules.get("kernels")
    sys.modules["kernels"] = None  # type: ignore[assignment]
    try:
        import_module("bitsandbytes")
    finally:
        del sys.modules["kernels"]
        if kernels:
            sys.modules["kernels"] = kernels


def quantisation(plan: LoadPlan) -> dict[str, Any]:
    """Only the language model is quantised, so the encoder stays exact and adapters still fit the bridge."""
    if plan.estimate.precision not in QUANTISED:
        return {}
    import_bitsandbytes()
    config = transformers.BitsAndBytesConfig(
        load_in_8bit=plan.estimate.precision == "8bit",
        load_in_4bit=plan.estimate.precision == "4bit",
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=dtype_of(plan),
        llm_int8_skip_modules=list(plan.unquantised),
    )
    return {"quantization_config": config}


def model_info(family: Family, **facts: Any) -> ModelInfo:
    versions = {"vlmcd": __version__} | {package: version(package) for package in PACKAGES}
    approximate = any(getattr(part, "is_quantized", False) for part in family.model.modules())
    return ModelInfo(family=family.name, versions=versions, approximate=approximate, **facts)


def read_plain(plan: LoadPlan, dtype: torch.dtype | None = None) -> tuple[Any, Any]:
    """The model and its processor, as transformers gives them."""
    return read_model(
        plan.files,
        transformers.AutoModelForImageTextToText,
        dtype=dtype or dtype_of(plan),
        config=plan.config,
        **devices.placement(plan.estimate.total, plan.device),
        **quantisation(plan),
    )


def assemble(plan: LoadPlan) -> Backend:
    digest = files_digest(plan.files.folder, plan.files.revision)
    kind = devices.kind(plan.device)
    precision = plan.estimate.precision
    int8 = plan.precision == "fast"
    arithmetic = dtype_name(dtype_of(plan)) + (f", {QUANTISED[precision]}" if precision in QUANTISED else "")
    may_replace_layers = plan.precision in AUTOMATIC and (precision, kind) == ("full", "cpu")
    if may_replace_layers and fast_layers.supports(plan.config, int8):
        model, processor = read_plain(plan, stored_dtype(plan.files))  # mapped from the files, with no copy
        fast_layers.swap_in(model, int8, digest())
        arithmetic = "int8 encoder, float16 language weights" if int8 else arithmetic
    else:
        model, processor = read_plain(plan)
    for layer in model.modules():
        if hasattr(layer, "support_avx512bf16_for_cpu"):
            layer.support_avx512bf16_for_cpu = False  # that bitsandbytes kernel has no gradient
    family = plan.family(model, processor)
    info = model_info(
        family,
        id=plan.files.name,
        revision=plan.files.revision,
        precision=plan.precision,
        arithmetic=arithmetic,
        device=kind,
    )
    roomy = min(plan.budget, devices.budget(None, str(model.device))) // 2 if kind == "cuda" else 0
    return Backend(family, info, plan.estimate.cache, plan.estimate.working, digest, roomy)


def build(plan: LoadPlan) -> Backend:
    """Loads the planned model, whose files must have been fetched."""
    try:
        with explaining_faults(plan.files):
            return assemble(plan)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
    devices.release()  # outside the `except`, whose exception still refers to the half-built model
    raise VlmcdError(
        f"The memory ran out while loading {plan.files.name}: close other programs, "
        "or choose a lower precision or a smaller model."
    )


def prepared_plan(name: str, precision: str, device: str | torch.device | None = None) -> LoadPlan:
    """Plans the load, and downloads the files that are missing."""
    device = devices.checked(device)
    chosen = plan(name, precision, devices.budget(gigabytes_variable("VLMCD_MEMORY_BUDGET"), device), device)
    fetch(chosen.files)
    return chosen


def load_backend(name: str, precision: str, device: str | torch.device | None = None) -> Backend:
    return build(prepared_plan(name, precision, device))
