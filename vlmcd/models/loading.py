"""From a Hub id or a folder to a backend."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from typing import Any

import torch
import transformers

from vlmcd import progress
from vlmcd.cases.types import ModelInfo
from vlmcd.errors import VlmcdError
from vlmcd.models import devices
from vlmcd.models.backend import Backend, is_out_of_memory
from vlmcd.models.cpu import stand_ins
from vlmcd.models.download import fetch
from vlmcd.models.memory import AUTOMATIC, budget_variable, is_float32
from vlmcd.models.planning import Plan, plan, quietly
from vlmcd.version import __version__

PACKAGES = "torch", "transformers", "pillow"
LOCAL_AND_SAFE = {"local_files_only": True, "trust_remote_code": False}
QUANTISED = {"8bit": "int8 language weights", "4bit": "NF4 language weights"}


@contextmanager
def reporting(message: str) -> Iterator[None]:
    """Reports the weights as transformers reads them, in place of its own bar."""

    def counted(_: Any, args: tuple[Any, ...], __: Any) -> Iterator[Any]:
        for done, item in enumerate(args[0]):
            progress.report(message, done / len(args[0]))
            yield item

    progress.report(message, None)
    previous = transformers.logging.set_tqdm_hook(counted)
    try:
        yield
    finally:
        transformers.logging.set_tqdm_hook(previous)


def dtype_of(plan: Plan) -> torch.dtype:
    if is_float32(plan.estimate.precision, devices.kind()):
        return torch.float32
    return devices.half(plan.config.dtype)


def import_bitsandbytes() -> None:
    """On some CPUs its import fetches a kernel from the Hub and runs it, unless `kernels` is hidden."""
    logging.getLogger("bitsandbytes").setLevel(logging.ERROR)  # it reports that, and its casts to float16
    kernels = sys.modules.get("kernels")
    sys.modules["kernels"] = None  # type: ignore[assignment]
    try:
        import_module("bitsandbytes")
    finally:
        del sys.modules["kernels"]
        if kernels:
            sys.modules["kernels"] = kernels


def quantisation(plan: Plan) -> dict[str, Any]:
    """Of the language model only: the encoder sees the views exactly, and adapters apply to the bridge."""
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


def read(plan: Plan) -> tuple[Any, Any]:
    """The model and its processor."""
    name, folder = plan.files.name, plan.files.folder
    try:
        processor = transformers.AutoProcessor.from_pretrained(folder, **LOCAL_AND_SAFE)
        model, report = transformers.AutoModelForImageTextToText.from_pretrained(
            folder,
            dtype=dtype_of(plan),
            use_safetensors=True,
            output_loading_info=True,
            attn_implementation={"": "sdpa"},  # config.json could otherwise name a kernel to download
            **devices.placement(plan.estimate.total),
            **quantisation(plan),
            **LOCAL_AND_SAFE,
        )
    except VlmcdError:  # a stop
        raise
    except Exception as error:  # a damaged file can fail in any of five libraries
        if is_out_of_memory(error):
            raise MemoryError from None
        raise VlmcdError(
            f"The files of {name} are damaged or incomplete ({type(error).__name__}): delete them, "
            "and fetch or save the model again."
        ) from error
    if report["missing_keys"]:  # transformers would fill them with random numbers
        raise VlmcdError(f"{name} lacks some of its weights, such as {min(report['missing_keys'])}.")
    for layer in model.modules():
        if hasattr(layer, "support_avx512bf16_for_cpu"):
            layer.support_avx512bf16_for_cpu = False  # that bitsandbytes kernel has no gradient
    return model.requires_grad_(False), processor


def assemble(plan: Plan) -> Backend:
    family, precision = plan.family(*read(plan)), plan.estimate.precision
    arithmetic = str(dtype_of(plan)).removeprefix("torch.")
    if precision in QUANTISED:
        arithmetic += f", {QUANTISED[precision]}"
    elif plan.precision in AUTOMATIC and (precision, devices.kind()) == ("full", "cpu"):
        arithmetic = stand_ins.swap_in(family.model, int8=plan.precision == "fast")
    info = ModelInfo(
        id=plan.files.name,
        revision=plan.files.revision,
        family=family.name,
        precision=plan.precision,
        arithmetic=arithmetic,
        device=devices.kind(),
        versions={"vlmcd": __version__} | {package: version(package) for package in PACKAGES},
    )
    return Backend(family, info, plan.estimate.cache)


def build(plan: Plan) -> Backend:
    """From files that are all on this machine."""
    try:
        with quietly(), reporting(f"Loading {plan.files.name}"):
            return assemble(plan)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
    finally:
        devices.release()
    devices.release()  # only now has the exception let go of the half-built model
    raise VlmcdError(
        f"The memory ran out while loading {plan.files.name}: close other programs, "
        "or choose a lower precision or a smaller model."
    )


def load_backend(name: str, precision: str) -> Backend:
    chosen = plan(name, precision, devices.budget(budget_variable()))
    fetch(chosen.files)
    return build(chosen)
