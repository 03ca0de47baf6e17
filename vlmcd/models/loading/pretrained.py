"""Reads a model's files with transformers, without using the network or running the model's own code."""

import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any
from unittest.mock import patch

import torch
import transformers
from safetensors import SafetensorError, safe_open

from vlmcd import progress
from vlmcd.errors import VlmcdError
from vlmcd.models.loading.download import ModelFiles, fetch, locate
from vlmcd.models.memory import is_out_of_memory

LOCAL_AND_SAFE = {"local_files_only": True, "trust_remote_code": False}
BUILDING = RLock()  # transformers changes process-wide state while it builds a model
DAMAGE = SafetensorError, json.JSONDecodeError, UnicodeDecodeError
LONGEST_CAUSE = 240


@contextmanager
def quietly() -> Iterator[None]:
    with BUILDING:
        level = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()
        try:
            yield
        finally:
            transformers.logging.set_verbosity(level)


@contextmanager
def reporting(message: str) -> Iterator[None]:
    """Reports progress through the weights to our listener, in place of transformers' own bar."""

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


@contextmanager
def explaining_faults(files: ModelFiles) -> Iterator[None]:
    """Turns any library's exception into a sentence that gives its cause, and logs the traceback."""
    try:
        yield
    except Exception as error:
        if isinstance(error, VlmcdError) or is_out_of_memory(error):
            raise
        damaged = isinstance(error, DAMAGE) or isinstance(error.__context__, DAMAGE)
        level = logging.INFO if damaged else logging.ERROR  # a damaged file needs no traceback
        logging.getLogger("vlmcd").log(level, "%s did not load.", files.name, exc_info=True)
        words = " ".join(str(error).replace(str(files.folder), files.name).split())  # visitors see no path
        cause = f"{type(error).__name__}: {words[:LONGEST_CAUSE].rstrip('.')}"
        if not damaged:
            raise VlmcdError(f"{files.name} did not load ({cause}).") from error
        cure = f"run `hf cache rm model/{files.name}` and load" if files.revision else "save or copy"
        raise VlmcdError(f"A file of {files.name} is damaged ({cause}): {cure} the model again.") from error


def read_config(files: ModelFiles) -> Any:
    with quietly(), explaining_faults(files):
        config = transformers.AutoConfig.from_pretrained(files.folder, **LOCAL_AND_SAFE)
    # config.json could name a kernel to download. Without one, each part uses SDPA if it can, or else eager.
    config._attn_implementation = None
    return config


def stored_dtype(files: ModelFiles) -> torch.dtype:
    """The narrowest dtype that holds the stored weights exactly. config.json can be wrong about it."""
    names = set()
    for path in files.folder.glob("model*.safetensors"):
        with safe_open(path, "pt") as file:
            names |= {file.get_slice(key).get_dtype() for key in file.offset_keys()}
    return torch.bfloat16 if names == {"BF16"} else torch.float16 if names == {"F16"} else torch.float32


def read_model(files: ModelFiles, auto_class: Any, **options: Any) -> tuple[Any, Any]:
    """The frozen model and its processor. The options are those of `from_pretrained`."""
    # The threaded loader escapes ZeroGPU's stand-in for CUDA, which is thread-local, and crashes Apple GPUs.
    one_thread = patch.dict(os.environ, HF_DEACTIVATE_ASYNC_LOAD="1")
    with quietly(), one_thread, reporting(f"Loading {files.name}"), explaining_faults(files):
        processor = transformers.AutoProcessor.from_pretrained(files.folder, **LOCAL_AND_SAFE)
        model, report = auto_class.from_pretrained(
            files.folder,
            use_safetensors=True,
            use_kernels=False,  # it would fetch code from the Hub, and run it
            output_loading_info=True,
            **LOCAL_AND_SAFE,
            **options,
        )
    if report["missing_keys"]:  # transformers would fill them with random numbers
        raise VlmcdError(f"{files.name} lacks some of its weights, such as {min(report['missing_keys'])}.")
    if not files.revision:
        # Weights on a CPU may be mapped from their file, and would change if the user saved over it.
        for tensor in (*model.parameters(), *model.buffers()):
            if tensor.is_cpu:
                tensor.data = tensor.data.clone()
    return model.requires_grad_(False), processor


def load_auxiliary(name: str, choose: Callable[[Any], tuple[Any, dict[str, Any]]]) -> tuple[Any, Any]:
    """Loads a small helper model, such as a detector, in float32 on the CPU, along with its processor.

    `choose` gets the config and may change it. It returns the auto class and the options for loading.
    """
    files = locate(name)
    config = read_config(files)
    auto_class, options = choose(config)
    fetch(files)
    return read_model(files, auto_class, **{"config": config, "dtype": "float32"} | options)
