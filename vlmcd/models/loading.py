"""From a Hub id or a folder to a backend."""

from importlib.metadata import version
from pathlib import Path

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from vlmcd.cases.types import ModelInfo
from vlmcd.models.backend import Backend
from vlmcd.models.families import FAMILIES
from vlmcd.settings import Precision


def load_backend(name: str, precision: Precision) -> Backend:
    model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32).requires_grad_(False)
    kind = next(family for family in FAMILIES if model.config.model_type in family.model_types)
    family = kind(model, AutoProcessor.from_pretrained(name))
    arithmetic = (family.speed_up_on_cpu() if precision == "auto" else None) or "float32"
    info = ModelInfo(
        id=Path(name).name if Path(name).is_dir() else name,
        revision=getattr(model.config, "_commit_hash", None),
        family=family.name,
        precision=precision,
        arithmetic=arithmetic,
        device="cpu",
        versions={package: version(package) for package in ("vlmcd", "torch", "transformers", "pillow")},
    )
    return Backend(family, info)
