"""The one decoding loop.

A stream is a (picture, prompt) pair with the tokens written after it. A group writes one text from its
original stream and its contrast streams. Groups share a stream for as long as they write the same tokens.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor

from vlmcd.methods.distances import DISTANCES
from vlmcd.methods.method import Fork, Method
from vlmcd.methods.probes import Tap
from vlmcd.methods.rules import Moment
from vlmcd.methods.samplers import apply_bans, make_sampler
from vlmcd.methods.yes_no import YesNo
from vlmcd.settings import Settings

Tapped = Mapping[Tap, Tensor]


class Prefilled(Protocol):
    @property
    def logits(self) -> Tensor: ...

    @property
    def tapped(self) -> Tapped: ...


class Batch(Protocol):
    @property
    def tapped(self) -> Sequence[Tapped]:
        """What each row's taps recorded in the last step. It is empty if no stream has a probe."""

    def start(self, rows: Sequence[int], tokens: Sequence[int]) -> Callable[[], Tensor]:
        """Keeps these rows (one may repeat) and feeds each its token. The result gives their logits."""

    def check(self) -> None:
        """Raises an error if the last step's logits were not finite."""


@dataclass(frozen=True)
class Group:
    original: Hashable
    method: Method
    settings: Settings
    seed: int = 0
    contrasts: tuple[tuple[str, Hashable], ...] = ()
    min_tokens: int = 0  # the end tokens are banned until then
    answers: YesNo = field(default_factory=YesNo)
    forced: tuple[int, ...] = ()  # tokens that are written and recorded whatever the rule says
    opening: tuple[int, ...] = ()  # the tokens that its streams have read, if it starts in mid-text
    forks: tuple[Fork, ...] = ()  # the revisions that led to that opening

    def __hash__(self) -> int:
        """Groups are looked up at every token, and most of their fields are slow to hash."""
        return hash((self.seed, self.method.title, self.min_tokens, self.opening))

    def after_bans(self, logits: Tensor, written: Sequence[int], end_tokens: Sequence[int]) -> Tensor:
        banned = [run for fork in self.forks for run in fork.banned]
        banned += [(token,) for token in end_tokens if len(written) < self.min_tokens]
        return apply_bans(logits, written, banned, self.settings)


@dataclass(frozen=True)
class Choice:
    """One step of one group. Tensors are [vocabulary]."""

    token: int
    view: str | None
    original: Tensor  # the model's own logits
    contrast: Tensor | None  # the selected contrast's logits
    allowed: Tensor  # the original's logits after the bans
    kept: Tensor  # a mask of the tokens that passed the cutoff
    final: Tensor  # probabilities


class Writer:
    """Writes one group's text, a token at a time."""

    def __init__(self, group: Group, end_tokens: Sequence[int]) -> None:
        self.group, self.end_tokens = group, end_tokens
        self.contrasts = dict(group.contrasts)
        self.tokens: tuple[int, ...] = ()  # after the opening
        self.sample = make_sampler(group.settings, group.seed + len(group.opening))

    @property
    def sources(self) -> list[Hashable]:
        return [self.group.original, *self.contrasts.values()]

    @property
    def done(self) -> bool:
        length = len(self.group.opening) + len(self.tokens)
        return self.tokens[-1] in self.end_tokens or length >= self.group.settings.max_new_tokens

    def choose(self, raw: Tensor, tapped: Sequence[Tapped]) -> tuple[Tensor, Callable[[int], Choice]]:
        """Takes logits [sources, vocabulary] and tapped values, the original's and then each contrast's.

        It returns the token, still on the logits' device, and a function that makes the `Choice` of it.
        """
        group, method = self.group, self.group.method
        names = list(self.contrasts)
        written = group.opening + self.tokens
        original, *contrasts = group.after_bans(raw, written, self.end_tokens)

        def distances() -> dict[str, float]:
            p = raw.softmax(-1)
            return dict(zip(names, DISTANCES[group.settings.distance](p[0], p[1:]).tolist(), strict=True))

        by_name = dict(zip(names, contrasts, strict=True))
        taps = dict(zip(names, tapped[1:], strict=True))
        now = Moment(len(written), group.settings, original, by_name, distances, group.answers, taps)
        view = method.select.pick(now) if names else None
        kept = method.kept(now)
        final, token = self._decide(method.final(now, view, kept), len(written))

        if method.select.then != "all":
            stays = view is not None and method.select.then == "picked"
            self.contrasts = {name: self.contrasts[name] for name in names if stays and name == view}
        contrast = None if view is None else raw[1 + names.index(view)]
        return token, partial(
            Choice, view=view, original=raw[0], contrast=contrast, allowed=original, kept=kept, final=final
        )

    def _decide(self, final: Tensor, place: int) -> tuple[Tensor, Tensor]:
        forks, forced = self.group.forks, self.group.forced
        if forks and not self.tokens and forks[-1].logits is not None:
            return forks[-1].logits.softmax(-1), forks[-1].logits.argmax()
        if place < len(forced):
            return final, final.new_full((), forced[place], dtype=torch.long)
        return final, self.sample(final)


def decode(
    groups: Sequence[Group],
    prefilled: Mapping[Any, Prefilled],
    join: Callable[[list[Any]], Batch],
    end_tokens: Sequence[int],
) -> Iterator[dict[Group, Choice]]:
    """Yields each step's choices for the groups that are still writing. `join` batches prefilled streams."""
    writers = [Writer(group, end_tokens) for group in dict.fromkeys(groups)]
    logits: dict[tuple[Hashable, tuple[int, ...]], Tensor]
    logits = {(source, ()): stream.logits for source, stream in prefilled.items()}
    tapped = dict(zip(logits, (stream.tapped for stream in prefilled.values()), strict=True))
    batch: Batch | None = None
    while True:
        chosen = []
        for writer in writers:
            its_streams = [(source, writer.tokens) for source in writer.sources]
            raw = torch.stack([logits[stream] for stream in its_streams])
            chosen.append(writer.choose(raw, [tapped.get(stream, {}) for stream in its_streams]))
        # This is the only place in a step that waits for the GPU. The work above is merely queued.
        new_tokens = torch.stack([token for token, _ in chosen]).tolist()
        choices = {}
        for writer, token, (_, choice_of) in zip(writers, new_tokens, chosen, strict=True):
            writer.tokens += (token,)
            choices[writer.group] = choice_of(token)
        writers = [writer for writer in writers if not writer.done]
        if not writers:
            if batch:
                batch.check()
            yield choices
            return
        streams = list(dict.fromkeys((source, w.tokens) for w in writers for source in w.sources))
        if batch is None:  # it is made after the first token, so that it holds only the selected views
            logits = {(source, ()): prefilled[source].logits for source, _ in streams}
            batch = join([source for source, _ in logits])
        row_of = {stream: row for row, stream in enumerate(logits)}
        parents = [row_of[source, tokens[:-1]] for source, tokens in streams]
        following = batch.start(parents, [tokens[-1] for _, tokens in streams])
        batch.check()
        yield choices  # a GPU runs the next step while this one is recorded and shown
        logits = dict(zip(streams, following(), strict=True))
        tapped = dict(zip(streams, batch.tapped, strict=False))
