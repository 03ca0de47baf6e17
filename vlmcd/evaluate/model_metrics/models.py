"""The local models that score captions: an image-text retriever, a text embedder and a scene-graph parser."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from torch.nn.functional import normalize

from vlmcd import progress
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.model_metrics.replies import ReplyCache
from vlmcd.evaluate.model_metrics.settings import EMBEDDER
from vlmcd.grouping import ElementT
from vlmcd.models import devices
from vlmcd.models.helpers.matcher import Matcher
from vlmcd.models.loading.pretrained import load_auxiliary

BATCH = 16


def _batches(elements: Sequence[ElementT], status: str = "") -> Iterator[Sequence[ElementT]]:
    for start in range(0, len(elements), BATCH):
        if status:
            progress.report(status, start / len(elements))
        yield elements[start : start + BATCH]


def _without_path(name: str) -> str:
    return Path(name).resolve().name if Path(name).is_dir() else name


class Retriever:
    def __init__(self, name: str) -> None:
        self.matcher = Matcher(name, device=devices.kind())
        self.name = _without_path(name)

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        """Embeds each distinct text once, so that equal captions tie exactly."""
        distinct, place = np.unique(np.array(texts, dtype=object), return_inverse=True)
        batches = _batches(distinct.tolist(), "Embedding captions")
        return np.concatenate([self.matcher.texts(batch).numpy() for batch in batches])[place]

    def pictures(self, items: Sequence[Item]) -> np.ndarray:
        batches = ([item.open_picture() for item in batch] for batch in _batches(items, "Embedding pictures"))
        return np.concatenate([self.matcher.pictures(batch).numpy() for batch in batches])


class _TextModel:
    def __init__(self, name: str, auto_class: Any) -> None:
        model, self._tokenizer = load_auxiliary(name, lambda _: (auto_class, {}))
        self._model = model.to(devices.kind())
        self.name = _without_path(name)


class Embedder(_TextModel):
    """A text encoder whose tokens are averaged, which is how Sentence Transformers' `all-` models work."""

    def __init__(self, name: str) -> None:
        super().__init__(name, transformers.AutoModel)
        if self._model.config.is_encoder_decoder or self._model.config.sub_configs:
            raise VlmcdError(f"{self.name} is not a text encoder alone: give one such as {EMBEDDER}.")
        self._known: dict[str, np.ndarray] = {}

    def __call__(self, phrases: Sequence[str]) -> np.ndarray:
        for batch in _batches(sorted(set(phrases) - self._known.keys(), key=lambda text: (len(text), text))):
            inputs = self._tokenizer(list(batch), padding=True, truncation=True, return_tensors="pt")
            inputs = inputs.to(self._model.device)
            states = self._model(**inputs).last_hidden_state * inputs.attention_mask[..., None]
            self._known.update(zip(batch, normalize(states.sum(dim=1), dim=-1).cpu().numpy(), strict=True))
        return np.stack([self._known[phrase] for phrase in phrases])


class Parser(_TextModel):
    """A text-to-text model that writes a sentence's scene graph, prompted as in FACTUAL (Li et al., 2023)."""

    def __init__(self, name: str) -> None:
        super().__init__(name, transformers.AutoModelForSeq2SeqLM)
        # Two folders can have the same name, so the cache identifies a parser by its weights.
        self._source = str([float(weights.double().sum()) for weights in self._model.parameters()])

    def parse(self, sentences: Iterable[str], cache: Path) -> dict[str, str]:
        graphs = ReplyCache(cache, self._source)
        distinct = dict.fromkeys(sentences)
        for batch in _batches(sorted((s for s in distinct if s not in graphs), key=len), "Parsing sentences"):
            prompts = [f"Generate Scene Graph: {sentence.strip()}" for sentence in batch]
            inputs = self._tokenizer(
                prompts, padding=True, truncation=True, max_length=64, return_tensors="pt"
            )
            tokens = self._model.generate(
                **inputs.to(self._model.device), num_beams=5, max_length=128, early_stopping=True
            )
            written = self._tokenizer.batch_decode(tokens, skip_special_tokens=True)
            for sentence, graph in zip(batch, written, strict=True):
                graphs[sentence] = graph
        return {sentence: graphs[sentence] for sentence in distinct}
