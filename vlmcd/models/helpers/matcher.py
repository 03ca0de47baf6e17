"""Puts pictures and texts in one space with a CLIP-like model, for HALC and for retrieval."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import transformers
from cachetools import LRUCache, cached
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from vlmcd.errors import VlmcdError
from vlmcd.methods.views import digest_of
from vlmcd.models.loading.pretrained import load_auxiliary

DEFAULT_MATCHER = "google/siglip-base-patch16-224"


class Matcher:
    """Embeds pictures and texts as unit vectors, which it returns on the CPU as [count, width]."""

    def __init__(self, name: str, truncation_side: str = "right", device: str = "cpu") -> None:
        def choose(config: Any) -> tuple[Any, dict[str, Any]]:
            kind = transformers.MODEL_MAPPING.get(type(config), None)
            if not (hasattr(kind, "get_text_features") and hasattr(kind, "get_image_features")):
                raise VlmcdError(f"{name} cannot score texts against pictures: choose a CLIP-like model.")
            return transformers.AutoModel, {}

        model, self._processor = load_auxiliary(name, choose)
        self._model = model.to(device)
        self._tokenizer = self._processor.tokenizer
        self._tokenizer.truncation_side = truncation_side
        positions = model.config.text_config.max_position_embeddings
        self.most_tokens: int = min(positions, self._tokenizer.model_max_length)

    def pictures(self, pictures: Sequence[Image.Image]) -> Tensor:
        inputs = self._processor(images=list(pictures), return_tensors="pt")
        return self._embedded(self._model.get_image_features, inputs)

    def texts(self, texts: Sequence[str]) -> Tensor:
        # SigLIP reads its last position, so it needs the padding that it was trained with.
        inputs = self._tokens(texts, padding="max_length", max_length=self.most_tokens, return_tensors="pt")
        return self._embedded(self._model.get_text_features, inputs)

    def is_cut(self, text: str) -> bool:
        return len(self._tokens([text], max_length=self.most_tokens + 1).input_ids[0]) > self.most_tokens

    def _tokens(self, texts: Sequence[str], **options: Any) -> Any:
        return self._tokenizer(
            [t.strip() for t in texts], truncation=True, split_special_tokens=True, **options
        )

    def _embedded(self, encode: Any, inputs: Any) -> Tensor:
        return normalize(encode(**inputs.to(self._model.device)).pooler_output, dim=-1).cpu()


@lru_cache(maxsize=1)
def load_matcher(name: str) -> Matcher:
    return Matcher(name, truncation_side="left")  # HALC's texts differ at their ends


@cached(LRUCache(16), key=lambda name, picture: (name, digest_of(picture)))
def _embedded(name: str, picture: Image.Image) -> Tensor:
    return load_matcher(name).pictures([picture])[0]


def matcher_name() -> str:
    return os.environ.get("VLMCD_MATCHER") or DEFAULT_MATCHER


def match(picture: Image.Image, texts: Sequence[str]) -> list[float]:
    """The cosine similarity of each text to the picture, for HALC. VLMCD_MATCHER names another model."""
    name = matcher_name()
    return (load_matcher(name).texts(texts) @ _embedded(name, picture)).tolist()
