"""Scores texts against a picture with a CLIP-like model, for HALC. VLMCD_MATCHER names another."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
import transformers
from cachetools import LRUCache, cached
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from vlmcd.errors import VlmcdError
from vlmcd.methods.views import digest_of
from vlmcd.models.pretrained import load_auxiliary

DEFAULT_MATCHER = "google/siglip-base-patch16-224"


@lru_cache(maxsize=1)
def load_matcher(name: str) -> tuple[Any, Any]:
    model, processor = load_auxiliary(name, lambda _: (transformers.AutoModel, {}))
    if not hasattr(model, "get_text_features"):
        raise VlmcdError(f"{name} cannot score texts against pictures: choose a CLIP-like model.")
    processor.tokenizer.truncation_side = "left"  # the texts differ at their ends
    return model, processor


@cached(LRUCache(16), key=lambda name, picture: (name, digest_of(picture)))
def _embedded(name: str, picture: Image.Image) -> Tensor:
    model, processor = load_matcher(name)
    return model.get_image_features(**processor(images=[picture], return_tensors="pt")).pooler_output[0]


@torch.no_grad()
def match(picture: Image.Image, texts: Sequence[str]) -> list[float]:
    name = os.environ.get("VLMCD_MATCHER") or DEFAULT_MATCHER
    model, processor = load_matcher(name)
    length = model.config.text_config.max_position_embeddings
    inputs = processor.tokenizer(
        [text.strip() for text in texts],
        padding="max_length",
        truncation=True,
        max_length=length,
        return_tensors="pt",
    )
    embedded = normalize(model.get_text_features(**inputs).pooler_output, dim=-1)
    return (embedded @ normalize(_embedded(name, picture), dim=-1)).tolist()
