"""Beam search on a batch of streams. It finds what transformers' `generate` finds with its defaults."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from vlmcd import progress
from vlmcd.methods.samplers import apply_bans
from vlmcd.settings import Settings

TokenIds = tuple[int, ...]


def beam_search(
    first_logits: Tensor,
    advance: Callable[[Sequence[int], Sequence[int]], Tensor],
    settings: Settings,
    end_tokens: list[int],
    min_tokens: int = 0,
    opening: TokenIds = (),
) -> TokenIds:
    """Of the texts that the beams finish, the one with the best mean log-probability, less its opening."""
    width = settings.beams
    logits = first_logits[None]
    texts: list[TokenIds] = [()]
    sums = [0.0]
    finished: list[tuple[float, TokenIds]] = []
    for length in range(1, settings.max_new_tokens + 1):
        progress.report()
        banned = [(token,) for token in end_tokens if length <= min_tokens]
        beams = zip(logits.log_softmax(-1).split(1), texts, strict=True)
        scores = torch.cat([apply_bans(beam, opening + text, banned, settings) for beam, text in beams])
        scores = scores + scores.new_tensor(sums)[:, None]
        best = scores.flatten().topk(min(scores.numel(), width * (1 + len(end_tokens))))
        going_on = []
        for rank, (total, index) in enumerate(zip(best.values.tolist(), best.indices.tolist(), strict=True)):
            row, token = divmod(index, scores.shape[1])
            if token not in end_tokens and length < settings.max_new_tokens:
                going_on.append((total, row, token))
            elif rank < width:
                finished.append((total / length, (*texts[row], token)))
        finished = sorted(finished, key=lambda pair: -pair[0])[:width]
        if not going_on or (len(finished) == width and going_on[0][0] / length <= finished[-1][0]):
            break
        sums, rows, tokens = map(list, zip(*going_on[:width], strict=True))
        texts = [(*texts[row], token) for row, token in zip(rows, tokens, strict=True)]
        logits = advance(rows, tokens)
    return finished[0][1]
