"""Runs the loop on a backend, and records its choices as the plain data that a case keeps."""

import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from torch import Tensor

from vlmcd.cases.types import Candidate, Step, Text
from vlmcd.methods.loop import Choice, Group, decode
from vlmcd.methods.rules import plausible
from vlmcd.models.backend import Backend, Ready

CANDIDATES = 5
INCOMPLETE = "\ufffd"


def rounded(values: Tensor) -> list[float]:
    """Six significant digits keep files small, and are all that float32 has."""
    return [float(f"{value:.6g}") for value in values.tolist()]


@lru_cache(maxsize=8192)
def token_text(tokenizer: Any, token: int) -> str:
    """How one token reads alone. Part of a character shows as the tokenizer spells it."""
    spelling, text = tokenizer.convert_ids_to_tokens(token) or f"<{token}>", tokenizer.decode([token])
    if INCOMPLETE in text:
        return f"‹{spelling}›"
    return f" {text}" if spelling.startswith("▁") and not text.startswith(" ") else text or spelling


class Recorder:
    """One group's text so far."""

    def __init__(self, backend: Backend, group: Group, candidates: bool) -> None:
        self.family, self.group, self.candidates = backend.family, group, candidates
        self.text, self.seconds = Text(), 0.0
        self._written = ""

    def _added_text(self, token: int, ended: bool) -> str:
        tokens = self.text.tokens + ([] if ended else [token])
        text = self.family.tokenizer.decode(
            tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        if not ended and len(tokens) < self.group.settings.max_new_tokens:
            text = text.rstrip(INCOMPLETE)  # the next token may complete the character
        added, self._written = text[len(self._written) :], max(text, self._written, key=len)
        return added

    def _candidates(self, choice: Choice, original: Tensor) -> tuple[Candidate, ...]:
        final = choice.final
        contrast = None if choice.contrast is None else choice.contrast.softmax(-1)
        tops = [row.topk(CANDIDATES) for row in (original, final, contrast) if row is not None]
        likely = [token for top in tops for token in top.indices[top.values > 0].tolist()]
        ids = list(dict.fromkeys([*likely, choice.token]))
        columns = zip(
            ids,
            rounded(original[ids]),
            [None] * len(ids) if contrast is None else rounded(contrast[ids]),
            rounded(final[ids]),
            plausible(choice.original[ids], self.group.method.beta(self.group.settings)).tolist(),
            strict=True,
        )
        tokenizer = self.family.tokenizer
        return tuple(
            Candidate(id=i, text=token_text(tokenizer, i), original=p, contrast=c, final=q, kept=kept)
            for i, p, c, q, kept in columns
        )

    def record(self, choice: Choice) -> None:
        original, final = choice.original.softmax(-1), choice.final
        ended = choice.token in self.family.end_tokens
        step = Step(
            token=choice.token,
            text=self._added_text(choice.token, ended),
            view=choice.view,
            end_probability=choice.end_probability,
            moved=round(float((final - original).abs().sum() / 2), 6),
            changed=bool(final[original.argmax()] < final.max()),
            candidates=self._candidates(choice, original) if self.candidates else (),
        )
        self.text = Text(steps=(*self.text.steps, step), ended=ended)


def write(
    backend: Backend, groups: Sequence[Group], ready: Mapping[Any, Ready], candidates: bool = True
) -> Iterator[dict[Group, Recorder]]:
    """Yields every group's recorder after each token. Benchmarks save time by leaving out the candidates."""
    recorders = {group: Recorder(backend, group, candidates) for group in groups}
    first_logits: dict[Hashable, Tensor] = {source: entry.stream.logits for source, entry in ready.items()}
    steps = decode(
        groups,
        first_logits,
        lambda sources: backend.join([ready[source].stream for source in sources]),
        backend.family.end_tokens,
    )
    start = time.perf_counter()
    for choices in steps:
        seconds = time.perf_counter() - start
        for group, choice in choices.items():
            recorders[group].record(choice)
            recorders[group].seconds += seconds
        yield recorders
        start = time.perf_counter()
