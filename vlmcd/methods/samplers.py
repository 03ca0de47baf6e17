"""Bans, which apply before a method's rule, and samplers, which pick a token after it."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor
from transformers.generation import logits_process

from vlmcd.settings import Settings

Sampler = Callable[[Tensor], Tensor]  # from probabilities [vocabulary] to a token, on the same device


def on_device(tokens: Sequence[int], logits: Tensor) -> Tensor:
    """The tokens on the logits' device. A blocking copy would wait for all the work that a GPU has queued."""
    return torch.tensor(tokens).to(logits.device, non_blocking=True)


def apply_bans(
    logits: Tensor, written: Sequence[int], banned: Sequence[tuple[int, ...]], settings: Settings
) -> Tensor:
    """Applies the repetition penalty and the bans to the logits [streams, vocabulary] of all streams.

    A token is banned if it would complete one of the `banned` runs, or a repeated n-gram. The prompt's
    tokens do not count as repeats.
    """
    written = tuple(written)
    n = settings.no_repeat_ngram
    if settings.repetition_penalty != 1 and written:
        history = on_device(written, logits).expand(len(logits), -1)
        logits = logits_process.RepetitionPenaltyLogitsProcessor(settings.repetition_penalty)(history, logits)
    ngrams = [written[start : start + n] for start in range(len(written) - n + 1)] if n else []
    tokens = [run[-1] for run in (*banned, *ngrams) if written[len(written) + 1 - len(run) :] == run[:-1]]
    return logits.index_fill(-1, on_device(tokens, logits), -torch.inf) if tokens else logits


def make_sampler(settings: Settings, seed: int) -> Sampler:
    if not settings.sample:
        return torch.argmax
    generator_on = cache(lambda device: torch.Generator(device).manual_seed(seed))
    warpers = [logits_process.TemperatureLogitsWarper(settings.temperature)]
    if settings.top_k:
        warpers.append(logits_process.TopKLogitsWarper(settings.top_k))
    if settings.top_p < 1:
        warpers.append(logits_process.TopPLogitsWarper(settings.top_p))

    def sample(q: Tensor) -> Tensor:
        logits = q.log()[None]
        for warp in warpers:
            logits = warp(None, logits)
        # torch draws noise for each token, so answers with one seed differ only where probabilities do.
        return torch.multinomial(logits[0].softmax(-1), 1, generator=generator_on(q.device))[0]

    return sample
