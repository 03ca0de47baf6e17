"""Decides whether and how a model will load, from its config.json alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import RLock
from typing import Any

import torch
import transformers
from torch import nn

from vlmcd.errors import VlmcdError
from vlmcd.models import devices
from vlmcd.models.catalogue import CATALOGUE
from vlmcd.models.download import CONFIG, Files, locate
from vlmcd.models.families import FAMILIES
from vlmcd.models.family import Family
from vlmcd.models.memory import AUTOMATIC, PRECISIONS, Estimate, Size, fitting, gigabytes, least
from vlmcd.settings import Precision, look_up

LANGUAGE_MODELS = {"language_model", "text_model"}
BUILDING = RLock()  # transformers changes process-wide state while it builds a model


@dataclass(frozen=True)
class Plan:
    files: Files
    family: type[Family]
    config: Any
    precision: Precision  # as asked for
    estimate: Estimate
    unquantised: tuple[str, ...]  # the linear layers that bitsandbytes must leave alone


@contextmanager
def quietly() -> Iterator[None]:
    with BUILDING:
        level = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()
        try:
            yield
        finally:
            transformers.logging.set_verbosity(level)


def measure(family: type[Family], config: Any) -> tuple[Size, tuple[str, ...]]:
    """The model's size and its layers that stay unquantised, from a copy that has no weights."""
    with quietly(), torch.device("meta"):
        model = transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.float32)
    linears = {name: layer for name, layer in model.named_modules() if isinstance(layer, nn.Linear)}
    exact = {"lm_head", *(model._keep_in_fp32_modules or ())}
    parts = {name: set(name.split(".")) for name in linears}
    quantised = {name for name in linears if parts[name] & LANGUAGE_MODELS and not parts[name] & exact}
    text, tokens = config.get_text_config(), family.view_tokens(config)
    heads = getattr(text, "num_key_value_heads", None) or text.num_attention_heads
    head_width = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    size = Size(
        parameters=sum(weight.numel() for weight in model.parameters()),
        quantisable=sum(linears[name].weight.numel() for name in quantised),
        keys_values=2 * text.num_hidden_layers * heads * head_width,
        view_tokens=tokens,
        view_features=family.patches(config) * config.vision_config.hidden_size + tokens * text.hidden_size,
    )
    return size, tuple(name for name in linears if name not in quantised)


def identify(files: Files) -> tuple[type[Family], Any]:
    names = ", ".join(family.name for family in FAMILIES)
    unsupported = VlmcdError(f"{files.name} is not of a family that vlmcd runs: choose one of {names}.")
    try:
        values, _ = transformers.PreTrainedConfig.get_config_dict(files.folder)
        if not any(values.get("model_type") in family.model_types for family in FAMILIES):
            raise unsupported
        with quietly():
            config = transformers.AutoConfig.from_pretrained(
                files.folder, trust_remote_code=False, attn_implementation="sdpa"
            )
    except VlmcdError:
        raise
    except Exception:  # each field's check raises an error of its own kind
        raise VlmcdError(f"{files.name} has a damaged {CONFIG}: fetch or save the model again.") from None
    if values.get("quantization_config"):
        raise VlmcdError(
            f"{files.name} is already quantised: choose its original, at precision 8bit or 4bit."
        )
    if family := next((family for family in FAMILIES if family.handles(config)), None):
        return family, config
    raise unsupported


def what_would_fit(size: Size, device: str, budget: int) -> str:
    if lower := fitting(size, "auto", device, budget):
        return f"use precision {lower.precision} ({gigabytes(lower.total)})"
    smaller = [entry for entry in CATALOGUE if fitting(entry.size, "auto", device, budget)]
    if smaller:
        return f"the largest model that fits is {max(smaller, key=lambda entry: entry.size.parameters).id}"
    return "raise VLMCD_MEMORY_BUDGET"


def plan(name: str, precision: str, budget: int) -> Plan:
    asked, device = look_up("precision", precision, PRECISIONS), devices.kind()
    files = locate(name)
    family, config = identify(files)
    size, unquantised = measure(family, config)
    if (estimate := fitting(size, asked, device, budget)) is None:
        how = "at the least" if asked in AUTOMATIC else f"at precision {asked}"
        raise VlmcdError(
            f"{files.name} needs {gigabytes(least(size, asked, device))} {how}, and the memory budget "
            f"is {gigabytes(budget)}: {what_would_fit(size, device, budget)}."
        )
    return Plan(files, family, config, asked, estimate, unquantised)
