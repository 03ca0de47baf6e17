"""What comes before the contrast (bans) and after it (picking a token)."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from transformers.generation import logits_process

from vlmcd.settings import Settings

Sampler = Callable[[Tensor], int]  # probabilities [vocabulary] -> token


def apply_bans(logits: Tensor, written: Sequence[int], blocked: Sequence[int], settings: Settings) -> Tensor:
    """Treats all streams [streams, vocabulary] alike. The prompt's tokens do not count as repeats."""
    history = torch.tensor(written, dtype=torch.long).expand(len(logits), -1)
    if settings.repetition_penalty != 1 and written:
        logits = logits_process.RepetitionPenaltyLogitsProcessor(settings.repetition_penalty)(history, logits)
    if settings.no_repeat_ngram and written:
        logits = logits_process.NoRepeatNGramLogitsProcessor(settings.no_repeat_ngram)(history, logits)
    return logits.index_fill(-1, torch.tensor(blocked), -torch.inf) if blocked else logits


def greedy(q: Tensor) -> int:
    return int(q.argmax())


def make_sampler(settings: Settings, seed: int) -> Sampler:
    if not settings.sample:
        return greedy
    generator = torch.Generator().manual_seed(seed)
    warpers = [logits_process.TemperatureLogitsWarper(settings.temperature)]
    if settings.top_k:
        warpers.append(logits_process.TopKLogitsWarper(settings.top_k))
    if settings.top_p < 1:
        warpers.append(logits_process.TopPLogitsWarper(settings.top_p))

    def sample(q: Tensor) -> int:
        logits = q.log()[None]
        for warp in warpers:
            logits = warp(None, logits)
        # Every token draws its own noise, so two answers with one seed part only where their odds do.
        return int(torch.multinomial(logits[0].softmax(-1), 1, generator=generator))

    return sample
