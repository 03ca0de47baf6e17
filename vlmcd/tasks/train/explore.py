"""The model writes the captions that it is then trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from vlmcd.adapters.format import Recipe
from vlmcd.methods.controls import PLAIN
from vlmcd.methods.loop import Group, decode
from vlmcd.models.decoder.streams import Prompt, Stream
from vlmcd.models.running.backend import Backend
from vlmcd.models.running.guard import as_memory_allows, finite
from vlmcd.settings import Settings


@dataclass
class Rollout:
    """A caption that the model wrote during training, with each token's log-probability."""

    tokens: list[int] = field(default_factory=list)
    log_probabilities: list[float] = field(default_factory=list)

    def add(self, token: int, logits: Tensor) -> None:
        self.tokens.append(token)
        self.log_probabilities.append(float(logits.log_softmax(-1)[token]))


def prefill(backend: Backend, prompts: Sequence[Prompt]) -> list[Stream]:
    """Reads each prompt into a KV cache, in batches as large as memory allows."""

    def read(batch: Sequence[Prompt]) -> list[Stream]:
        with backend.running():
            return backend.family.decoder.prefill(batch, [[]] * len(batch))

    batches = as_memory_allows(
        read, prompts, len(prompts) if backend.policy.together else 1, backend.batch_size
    )
    streams = [stream for batch in batches for stream in batch]
    finite(torch.stack([stream.logits for stream in streams]))
    return streams


def write(
    backend: Backend, streams: Sequence[Stream], settings: Settings, seeds: Sequence[int]
) -> list[Rollout]:
    """Decodes a caption from each stream, with the same loop that users' captions come from."""
    rollouts = {Group(row, PLAIN, settings, seed): Rollout() for row, seed in enumerate(seeds)}

    def join(rows: list[Any]) -> Any:
        return backend.join([streams[row] for row in rows])

    for choices in decode(list(rollouts), dict(enumerate(streams)), join, backend.family.end_tokens):
        for group, choice in choices.items():
            rollouts[group].add(choice.token, choice.allowed)
    return list(rollouts.values())


def contrastive_search(backend: Backend, streams: Sequence[Stream], recipe: Recipe) -> list[Rollout]:
    """Contrastive search (Su and Collier, 2022), with which the paper writes its training captions.

    Of the k likeliest tokens it takes the one with the highest (1 - alpha) p - alpha s, where s is the
    largest cosine similarity between that token's hidden state and an earlier token's.
    """
    alpha, k = recipe.degeneration_penalty, recipe.top_k
    rollouts = [Rollout() for _ in streams]
    batch = backend.join(streams)
    unfinished = rollouts
    rows = list(range(len(streams)))  # each unfinished caption's row in the batch
    logits = torch.stack([stream.logits for stream in streams])
    earlier = None  # the hidden states so far: [unfinished, tokens, width]
    while unfinished and len(unfinished[0].tokens) < recipe.max_new_tokens:
        p, candidates = logits.softmax(-1).topk(k)
        following, hidden = batch.step([row for row in rows for _ in range(k)], candidates.flatten().tolist())
        states = normalize(hidden.to(logits), dim=-1)  # [unfinished * k, width]
        similarity = 0 if earlier is None else (states.unflatten(0, (-1, k)) @ earlier.mT).amax(-1)
        best = ((1 - alpha) * p - alpha * similarity).argmax(-1).tolist()
        for place, rollout in enumerate(unfinished):
            rollout.add(int(candidates[place, best[place]]), logits[place])
        going_on = [
            place for place, one in enumerate(unfinished) if one.tokens[-1] not in backend.family.end_tokens
        ]
        unfinished = [unfinished[place] for place in going_on]
        rows = [place * k + best[place] for place in going_on]
        logits = following[rows]
        latest = states[rows][:, None]
        earlier = latest if earlier is None else torch.cat([earlier[going_on], latest], 1)
    return rollouts


def explore(
    backend: Backend, prompts: Sequence[Prompt], recipe: Recipe, seeds: Sequence[int]
) -> list[Rollout]:
    """A training caption for each prompt, by sampling or contrastive search as the recipe says."""
    if not prompts:
        return []
    streams = prefill(backend, prompts)
    if recipe.explore == "contrastive-search":
        search = partial(contrastive_search, backend, recipe=recipe)
        return [
            one for batch in as_memory_allows(search, streams, backend.pictures_per_batch) for one in batch
        ]
    sampling = recipe.model_dump(include={"top_k", "temperature", "max_new_tokens", "no_repeat_ngram"})
    return write(backend, streams, Settings(sample=True, **sampling), seeds)
