"""Scores a given text in one pass through the model: the probability of each of its tokens."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from vlmcd.models.running.backend import Backend, Source
from vlmcd.models.running.guard import finite


def log_probabilities(backend: Backend, source: Source, tokens: Sequence[int]) -> Tensor:
    """The log-probability of each token, after the source's prompt and the tokens before it."""
    places = list(range(len(tokens)))
    family = backend.family
    layout = image_tokens = None
    with backend.running():
        if source.view:
            features = backend.encode(source.view).features
            layout = features.layout
            image_tokens = family.image_tokens(features, source.prompt, backend.bridge(source.adapter))
        prompt = backend.prompt(replace(source, opening=tuple(tokens[:-1])), layout, image_tokens)
        states = family.decoder.answer_states([prompt])[0][places]
        return finite(family.decoder.logits(states)).log_softmax(-1)[places, list(tokens)].cpu()
