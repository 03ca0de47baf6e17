"""How much each part of a picture counts for what a model says: one number for each of `Family.places`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from vlmcd.errors import VlmcdError
from vlmcd.methods.views import View
from vlmcd.methods.yes_no import YesNo
from vlmcd.models.running.backend import Backend, Source
from vlmcd.models.running.guard import finite


@contextmanager
def _recording(modules: Sequence[nn.Module], pick: Callable[[Any, Any], Tensor]) -> Iterator[list[Tensor]]:
    """Collects what `pick` takes from the inputs and the output of each of these modules."""
    seen: list[Tensor] = []
    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_hook(lambda _, *call: seen.append(pick(*call))))
        yield seen


def parts(backend: Backend, source: Source) -> Tensor:
    """[places, width]: the image tokens or, where those have no place, the encoder's patches."""
    assert source.view
    family, features = backend.family, backend.encode(source.view).features
    if not family.tokens_have_places:
        return features.hidden.flatten(0, -2).clone()
    with backend.running():
        return family.image_tokens(features, source.prompt, backend.bridge(source.adapter))


def _read(backend: Backend, source: Source, vectors: Tensor, last: int = 1) -> tuple[Tensor, Tensor | None]:
    """With these `parts`: the last positions' logits, and which of the prompt's tokens show the picture."""
    assert source.view
    family, features = backend.family, backend.encode(source.view).features
    if not family.tokens_have_places:
        patches = replace(features, hidden=vectors.view_as(features.hidden))
        vectors = family.image_tokens(patches, source.prompt, backend.bridge(source.adapter))
    prompt = backend.prompt(source, features.layout, vectors)
    return finite(
        family.decoder.logits(family.decoder.answer_states([prompt])[0][-last:])
    ), prompt.parts.picture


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
    layers = list(backend.family.decoder.layers)[: backend.family.decoder.cached_depth]
    layers = layers[len(layers) // 2 :] if backend.family.tokens_have_places else []

    def states(source: Source, vectors: Tensor, last: int) -> tuple[Tensor, list[Tensor], Any]:
        with _recording(layers, lambda inputs, _: inputs[0]) as seen:
            logits, is_image = _read(backend, source, vectors, last)
        assert is_image is not None
        return logits, seen or [vectors], (0, is_image) if layers else ...

    blank, vectors = replace(source, view=grey, opening=()), parts(backend, source).requires_grad_()
    with backend.running():
        _, neutral, _ = states(blank, parts(backend, blank), 1)
        with torch.enable_grad():
            going_on = replace(source, opening=(*source.opening, *word[:-1]))
            logits, actual, picture = states(going_on, vectors, len(word))
            gradients = torch.autograd.grad(
                logits.log_softmax(-1)[range(len(word)), list(word)].sum(), actual
            )
        shares = [
            (gradient[picture].float() * (state[picture] - base[picture])).sum(-1).cpu()
            for gradient, state, base in zip(gradients, actual, neutral, strict=True)
        ]
    return finite(torch.stack(shares).sum(0))


def attention(backend: Backend, source: Source) -> Tensor:
    """From the position that writes the next token, averaged over all layers and heads."""
    if not backend.family.tokens_have_places:
        raise VlmcdError(f"{backend.family.name}'s image tokens have no place, so attention gives no map.")
    config, vectors = backend.family.decoder.language_model.config, parts(backend, source)
    decoder = backend.family.decoder
    heads = [decoder.layers[layer].get_submodule("self_attn") for layer in decoder.attention_layers]
    with backend.running(), _recording(heads, lambda _, output: output[1][0, :, -1].mean(0).cpu()) as weights:
        usual, config._attn_implementation = (
            config._attn_implementation,
            "eager",
        )
        try:
            _, is_image = _read(backend, source, vectors)
        finally:
            config._attn_implementation = usual
    assert is_image is not None
    return torch.stack(weights).float().mean(0)[is_image]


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
