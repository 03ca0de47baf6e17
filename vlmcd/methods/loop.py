"""The one decoding loop.

A stream is a (picture, prompt) pair with the tokens written after it. A group writes one text from its
original stream and its contrast streams. Groups share a stream for as long as they write the same tokens.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from vlmcd.methods import rules, zoom
from vlmcd.methods.distances import DISTANCES
from vlmcd.methods.samplers import apply_bans, make_sampler
from vlmcd.methods.table import Method
from vlmcd.settings import Settings


class Batch(Protocol):
    def advance(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        """Keeps these rows (one may repeat), feeds each its token and returns logits [rows, vocabulary]."""


@dataclass(frozen=True)
class Group:
    original: Hashable
    method: Method
    settings: Settings
    seed: int = 0
    contrasts: tuple[tuple[str, Hashable], ...] = ()
    min_tokens: int = 0  # the end tokens are banned until then
    answers: zoom.YesAndNo = ((), ())  # for the evidence rule
    forced: tuple[int, ...] = ()  # a text from beam search, replayed to record its steps


@dataclass(frozen=True)
class Choice:
    """One step of one group. Tensors are [vocabulary]."""

    token: int
    view: str | None
    original: Tensor  # logits, after the bans
    contrast: Tensor | None
    final: Tensor  # probabilities
    end_probability: float  # before the bans, so that a blocked end still shows


def select_farthest(original: Tensor, views: Tensor, settings: Settings) -> int:
    if len(views) == 1:
        return 0
    return int(DISTANCES[settings.distance](original.softmax(-1), views.softmax(-1)).argmax())


class Writer:
    """A group's progress."""

    def __init__(self, group: Group, end_tokens: Sequence[int]) -> None:
        self.group, self.end_tokens = group, list(end_tokens)
        self.contrasts = list(group.contrasts)
        self.tokens: tuple[int, ...] = ()
        self.sample = make_sampler(group.settings, group.seed)

    @property
    def sources(self) -> list[Hashable]:
        return [self.group.original, *(source for _, source in self.contrasts)]

    @property
    def done(self) -> bool:
        ended = bool(self.tokens) and self.tokens[-1] in self.end_tokens
        return ended or len(self.tokens) == (len(self.group.forced) or self.group.settings.max_new_tokens)

    def choose(self, raw: Tensor) -> Choice:
        """raw is [sources, vocabulary]: the original's logits, then each contrast's."""
        group, method, settings = self.group, self.group.method, self.group.settings
        blocked = self.end_tokens if len(self.tokens) < group.min_tokens else []
        logits = apply_bans(raw, self.tokens, blocked, settings)
        original, contrast, view = logits[0], None, None
        if self.contrasts and method.rule == "evidence":
            best, final = zoom.weigh(logits, group.answers)
            if best is not None:
                contrast, view = logits[1 + best], self.contrasts[best][0]
            self.contrasts = []  # the first token is the answer, and the original explains it
        elif self.contrasts:
            row = select_farthest(raw[0], raw[1:], settings)
            contrast, view = logits[1 + row], self.contrasts[row][0]
            final = rules.RULES[method.rule](original, contrast, settings.alpha, method.beta(settings))
            if not method.every_token:
                self.contrasts = [self.contrasts[row]]
        else:
            final = rules.original_only(original, original, 0, method.beta(settings))
        token = group.forced[len(self.tokens)] if group.forced else self.sample(final)
        self.tokens += (token,)
        return Choice(
            token, view, original, contrast, final, float(raw[0].softmax(-1)[self.end_tokens].sum())
        )


def decode(
    groups: Sequence[Group],
    first_logits: Mapping[Hashable, Tensor],
    join: Callable[[list[Hashable]], Batch],
    end_tokens: Sequence[int],
) -> Iterator[dict[Group, Choice]]:
    """Yields each step's choices for the groups that are still writing. `join` batches prefilled streams."""
    writers = [Writer(group, end_tokens) for group in dict.fromkeys(groups)]
    logits: dict[tuple[Hashable, tuple[int, ...]], Tensor]
    logits = {(source, ()): row for source, row in first_logits.items()}
    batch = None
    while True:
        yield {w.group: w.choose(torch.stack([logits[s, w.tokens] for s in w.sources])) for w in writers}
        writers = [writer for writer in writers if not writer.done]
        if not writers:
            return
        streams = list(dict.fromkeys((source, w.tokens) for w in writers for source in w.sources))
        if batch is None:  # only now, so that views that were not selected are never copied into it
            logits = {(source, ()): first_logits[source] for source, _ in streams}
            batch = join([source for source, _ in logits])
        row_of = {stream: row for row, stream in enumerate(logits)}
        parents = [row_of[source, tokens[:-1]] for source, tokens in streams]
        logits = dict(
            zip(streams, batch.advance(parents, [tokens[-1] for _, tokens in streams]), strict=True)
        )
