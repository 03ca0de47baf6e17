"""Decides whether and how a model will load, from its config.json alone."""

import copy
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import nn

from vlmcd.errors import VlmcdError
from vlmcd.models import devices
from vlmcd.models.decoder.kv_cache import numbers_per_token
from vlmcd.models.families import FAMILIES, UNSUPPORTED
from vlmcd.models.family import Family
from vlmcd.models.loading.catalogue import CATALOGUE
from vlmcd.models.loading.download import ModelFiles, locate
from vlmcd.models.loading.pretrained import explaining_faults, quietly, read_config
from vlmcd.models.memory import (
    AUTOMATIC,
    PRECISIONS,
    QUANTISED,
    Estimate,
    Size,
    can_quantise,
    fitting,
    gigabytes,
    least,
)
from vlmcd.settings import Precision, look_up

LANGUAGE_MODELS = {"language_model", "text_model"}


@dataclass(frozen=True)
class LoadPlan:
    files: ModelFiles
    family: type[Family]
    config: Any
    precision: Precision  # as asked for
    device: str
    budget: int
    estimate: Estimate
    unquantised: tuple[str, ...]  # the linear layers that bitsandbytes must leave alone


def measure(family: type[Family], config: Any) -> tuple[Size, tuple[str, ...]]:
    """Builds the model without weights, to find its size and the linear layers that stay unquantised."""
    with quietly(), torch.device("meta"):
        model = transformers.AutoModelForImageTextToText.from_config(
            copy.deepcopy(config), dtype=torch.float32
        )
    linears = {name: layer for name, layer in model.named_modules() if isinstance(layer, nn.Linear)}
    exact = {"lm_head", *(model._keep_in_fp32_modules or ())}
    parts = {name: set(name.split(".")) for name in linears}
    quantised = {name for name in linears if parts[name] & LANGUAGE_MODELS and not parts[name] & exact}
    text = config.get_text_config()
    tokens = family.view_tokens(config)
    size = Size(
        parameters=sum(weight.numel() for weight in model.parameters()),
        quantisable=sum(linears[name].weight.numel() for name in quantised),
        keys_values=numbers_per_token(config),
        view_tokens=tokens,
        view_features=family.patches(config) * config.vision_config.hidden_size + tokens * text.hidden_size,
    )
    return size, tuple(name for name in linears if name not in quantised)


def unsupported(name: str, model_type: str | None) -> VlmcdError:
    choose = f"choose one of {', '.join(family.name for family in FAMILIES)}"
    if model_type in UNSUPPORTED:
        title, reason = UNSUPPORTED[model_type]
        return VlmcdError(f"{name} is {title}, which vlmcd cannot run because {reason}: {choose}.")
    return VlmcdError(f"{name} is not of a family that vlmcd runs: {choose}.")


def family_of(name: str, config: Any) -> type[Family]:
    family = next((family for family in FAMILIES if family.handles(config)), None)
    if family is None:
        raise unsupported(name, config.model_type)
    if reason := family.limitation(config):
        raise VlmcdError(f"vlmcd cannot run {name}: {reason}.")
    return family


def identify(files: ModelFiles) -> tuple[type[Family], Any]:
    with explaining_faults(files):
        values, _ = transformers.PreTrainedConfig.get_config_dict(files.folder)
    if not any(values.get("model_type") in family.model_types for family in FAMILIES):
        raise unsupported(files.name, values.get("model_type"))
    if values.get("quantization_config"):
        raise VlmcdError(
            f"{files.name} is already quantised: choose its original, at precision 8bit or 4bit."
        )
    config = read_config(files)
    return family_of(files.name, config), config


def what_would_fit(size: Size, device: str, budget: int) -> str:
    if lower := fitting(size, "auto", device, budget):
        return f"use precision {lower.precision} ({gigabytes(lower.total)})"
    smaller = [entry for entry in CATALOGUE if fitting(entry.size, "auto", device, budget)]
    if smaller:
        return f"the largest model that fits is {max(smaller, key=lambda entry: entry.size.parameters).id}"
    return "raise VLMCD_MEMORY_BUDGET"


def plan(name: str, precision: str, budget: int, device: str | None = None) -> LoadPlan:
    asked = look_up("precision", precision, PRECISIONS)
    kind = devices.kind(device)
    if asked in QUANTISED and not can_quantise():
        raise VlmcdError(f"Precision {asked} needs bitsandbytes: run `pip install bitsandbytes`.")
    files = locate(name)
    family, config = identify(files)
    with explaining_faults(files):
        size, unquantised = measure(family, config)
    if (estimate := fitting(size, asked, kind, budget)) is None:
        how = "at the least" if asked in AUTOMATIC else f"at precision {asked}"
        raise VlmcdError(
            f"{files.name} needs {gigabytes(least(size, asked, kind))} {how}, and the memory budget "
            f"is {gigabytes(budget)}: {what_would_fit(size, kind, budget)}."
        )
    return LoadPlan(files, family, config, asked, device or kind, budget, estimate, unquantised)
