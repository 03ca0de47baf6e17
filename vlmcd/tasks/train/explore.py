"""The model writes the captions that it is then trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from vlmcd.adapters.format import Recipe
from vlmcd.methods.controls import PLAIN
from vlmcd.methods.loop import Group, decode
from vlmcd.models.backend import Backend, finite
from vlmcd.models.streams import Prompt, Stream
from vlmcd.settings import Settings


@dataclass
class Rollout:
    tokens: list[int] = field(default_factory=list)
    log_probabilities: list[float] = field(default_factory=list)

    def add(self, token: int, logits: Tensor) -> None:
        self.tokens.append(token)
        self.log_probabilities.append(float(logits.log_softmax(-1)[token]))


def prefill(backend: Backend, prompts: Sequence[Prompt]) -> list[Stream]:
    decoder = backend.family.decoder
    with backend.running():
        streams = [decoder.prefill([prompt], [decoder.prefix(prompt)])[0] for prompt in prompts]
    finite(torch.stack([stream.logits for stream in streams]))
    return streams


def write(
    backend: Backend, streams: Sequence[Stream], settings: Settings, seeds: Sequence[int]
) -> list[Rollout]:
    rollouts = {Group(row, PLAIN, settings, seed): Rollout() for row, seed in enumerate(seeds)}
    first_logits: dict[Any, Tensor] = {row: stream.logits for row, stream in enumerate(streams)}

    def join(rows: list[Any]) -> Any:
        return backend.join([streams[row] for row in rows])

    for choices in decode(list(rollouts), first_logits, join, backend.family.end_tokens):
        for group, choice in choices.items():
            rollouts[group].add(choice.token, choice.allowed)
    return list(rollouts.values())


def contrastive_search(backend: Backend, stream: Stream, recipe: Recipe) -> Rollout:
    """Of the k likeliest tokens, takes the best (1 - a) p - a (its state's likeness to an earlier one)."""
    rollout, batch, penalty = Rollout(), backend.join([stream]), recipe.degeneration_penalty
    logits, row = stream.logits, 0
    earlier: list[Tensor] = []
    while len(rollout.tokens) < recipe.max_new_tokens:
        p, candidates = logits.softmax(-1).topk(recipe.top_k)
        following, hidden = batch.step([row] * len(candidates), candidates.tolist())
        states = normalize(hidden.float().cpu(), dim=-1)
        likeness = (states @ torch.stack(earlier).T).amax(-1) if earlier else torch.zeros_like(p)
        row = int(((1 - penalty) * p - penalty * likeness).argmax())
        rollout.add(int(candidates[row]), logits)
        if rollout.tokens[-1] in backend.family.end_tokens:
            break
        earlier.append(states[row])
        logits = following[row]
    return rollout


def explore(
    backend: Backend, prompts: Sequence[Prompt], recipe: Recipe, seeds: Sequence[int]
) -> list[Rollout]:
    if not prompts:
        return []
    streams = prefill(backend, prompts)
    if recipe.explore == "contrastive-search":
        return [contrastive_search(backend, stream, recipe) for stream in streams]
    sampling = recipe.model_dump(include={"top_k", "temperature", "max_new_tokens", "no_repeat_ngram"})
    return write(backend, streams, Settings(sample=True, **sampling), seeds)
