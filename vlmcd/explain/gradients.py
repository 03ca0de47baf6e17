"""How much each part of a picture counts for a word, by gradients: one number for each of `Family.places`.

Maps use it only where attention cannot serve: for words that name no thing, and behind a Q-Former.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from vlmcd.methods.views import View
from vlmcd.methods.yes_no import YesNo
from vlmcd.models.running.backend import Backend, Source
from vlmcd.models.running.guard import finite


def fits_in_memory(backend: Backend, source: Source) -> bool:
    """Whether the activations that a backward pass keeps fit in the memory set aside for batches."""
    if not backend.family.tokens_have_places:
        return True  # a Q-Former gives the language model only a few tokens
    config = backend.family.decoder.language_model.config
    numbers = backend.family.depth * (
        8 * config.hidden_size + 4 * getattr(config, "intermediate_size", 4 * config.hidden_size)
    )  # for each token
    return (
        backend.stream(source).length * numbers * backend.family.model.dtype.itemsize <= backend.working_bytes
    )


def parts(backend: Backend, source: Source) -> Tensor:
    """[places, width]: the image tokens or, where those have no place, the encoder's patches."""
    assert source.view
    features = backend.encode(source.view).features
    if not backend.family.tokens_have_places:
        return features.hidden.flatten(0, -2).clone()
    with backend.running():
        return backend.family.image_tokens(features, source.prompt, backend.bridge(source.adapter))


def _read(backend: Backend, source: Source, vectors: Tensor, last: int = 1) -> tuple[Tensor, Tensor]:
    """Reads the prompt with these `parts`. Gives the last positions' logits, and the picture's positions."""
    assert source.view
    family = backend.family
    features = backend.encode(source.view).features
    if not family.tokens_have_places:
        patches = replace(features, hidden=vectors.view_as(features.hidden))
        vectors = family.image_tokens(patches, source.prompt, backend.bridge(source.adapter))
    prompt = backend.prompt(source, features.layout, vectors)
    (states,) = family.decoder.answer_states([prompt])
    return finite(family.decoder.logits(states[-last:])), prompt.parts.picture


def for_yes(backend: Backend, source: Source) -> Tensor:
    """Gradient times input, of the log-odds of yes."""
    vectors = parts(backend, source).requires_grad_()
    with backend.running(), torch.enable_grad():
        odds = YesNo.of(backend.family.tokenizer).log_odds(_read(backend, source, vectors)[0][0])
        (gradient,) = torch.autograd.grad(odds, vectors)
    return finite((gradient.float() * vectors.detach()).sum(-1)).cpu()


def for_word(backend: Backend, source: Source, word: Sequence[int], grey: View) -> Tensor:
    """The gradient of the word's log-probability after the opening, times the difference from a grey picture.

    It is taken in the later half of the layers, where the model copies a word from the tokens that show it.
    """
    family = backend.family
    depth = family.decoder.cached_depth
    layers = list(family.decoder.layers)[depth // 2 : depth] if family.tokens_have_places else []

    def states(source: Source, vectors: Tensor, last: int) -> tuple[Tensor, list[Tensor], Any]:
        """The logits, those layers' inputs or else the parts, and the index of the picture in them."""
        inputs: list[Tensor] = []
        with ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(layer.register_forward_pre_hook(lambda _, given: inputs.append(given[0])))
            logits, picture = _read(backend, source, vectors, last)
        return (logits, inputs, (0, picture)) if layers else (logits, [vectors], ...)

    blank = replace(source, view=grey, opening=())
    vectors = parts(backend, source).requires_grad_()
    with backend.running():
        _, neutral, _ = states(blank, parts(backend, blank), 1)
        with torch.enable_grad():
            going_on = replace(source, opening=(*source.opening, *word[:-1]))
            logits, actual, picture = states(going_on, vectors, len(word))
            log_probability = logits.log_softmax(-1)[range(len(word)), list(word)].sum()
            gradients = torch.autograd.grad(log_probability, actual)
        shares = [
            (gradient[picture].float() * (state[picture] - base[picture])).sum(-1).cpu()
            for gradient, state, base in zip(gradients, actual, neutral, strict=True)
        ]
    return finite(torch.stack(shares).sum(0))
