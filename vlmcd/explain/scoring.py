"""Scores a given text in one pass through the model: its tokens' probabilities, and entropies."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from vlmcd.models.running.backend import Backend, Source
from vlmcd.models.running.guard import finite


def _predictions(backend: Backend, source: Source, tokens: Sequence[int], places: Sequence[int]) -> Tensor:
    """Log-probabilities [places, vocabulary], after the source's prompt and the tokens before each place."""
    family, layout, image_tokens = backend.family, None, None
    with backend.running():
        if source.view:
            features = backend.encode(source.view).features
            layout = features.layout
            image_tokens = family.image_tokens(features, source.prompt, backend.bridge(source.adapter))
        prompt = backend.prompt(replace(source, opening=tuple(tokens[: max(places)])), layout, image_tokens)
        states = family.decoder.answer_states([prompt])[0][list(places)]
        return finite(family.decoder.logits(states)).log_softmax(-1)


def log_probabilities(backend: Backend, source: Source, tokens: Sequence[int]) -> Tensor:
    places = range(len(tokens))
    return _predictions(backend, source, tokens, places)[places, list(tokens)].cpu()


def entropies(backend: Backend, source: Source, tokens: Sequence[int], places: Sequence[int]) -> list[float]:
    return torch.special.entr(_predictions(backend, source, tokens, places).exp()).sum(-1).tolist()
