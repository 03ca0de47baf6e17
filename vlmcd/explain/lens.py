"""The logit lens (nostalgebraist, 2020): each layer's output, put through the final norm and the head."""

from dataclasses import replace

from torch import Tensor

from vlmcd.cases.explanations import Layer, Token
from vlmcd.generation.recording import significant, token_text
from vlmcd.methods.probes import Probe, States
from vlmcd.models.running.backend import Backend, Source

TOP = 5


def lens_logits(backend: Backend, source: Source) -> Tensor:
    """The next token's logits at every layer, [layers, vocabulary]. The last row is the model's own."""
    tap = States(tuple(range(backend.family.depth)))
    states = backend.stream(replace(source, probe=Probe(taps=(tap,)))).tapped[tap]
    decoder = backend.family.decoder
    with backend.running():
        return decoder.logits(decoder.early_exit(states)).cpu()


def layers_after(backend: Backend, source: Source, written: int | None = None) -> tuple[Layer, ...]:
    """The lens for the source's next token. `written` is the token to follow, by default the likeliest."""
    seen = lens_logits(backend, source).softmax(-1)
    blind = lens_logits(backend, replace(source, view=None, adapter=None)).softmax(-1)
    written = int(seen[-1].argmax()) if written is None else written

    def token(probabilities: Tensor, number: int) -> Token:
        text = token_text(backend.family.tokenizer, number)
        return Token(id=number, text=text, probability=significant(float(probabilities[number])))

    def top(probabilities: Tensor) -> tuple[Token, ...]:
        return tuple(token(probabilities, number) for number in probabilities.topk(TOP).indices.tolist())

    return tuple(
        Layer(
            index=index,
            top=top(seen[index]),
            top_without_picture=top(blind[index]),
            written=token(seen[index], written),
            written_without_picture=token(blind[index], written),
        )
        for index in range(len(seen))
    )
