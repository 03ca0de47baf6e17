"""Reads many short prompts about one view in a single row, with each shared beginning read only once.

The prompts' tokens after the picture form a tree. It is laid out as one sequence, and the mask lets each
token attend to the picture's keys and to its own ancestors only.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from vlmcd.models.decoder.kv_cache import KeysValues, length_of, stacked
from vlmcd.models.decoder.masks import windowed_mask
from vlmcd.models.decoder.streams import Decoder, Prompt


def tree_logits(decoder: Decoder, prompts: Sequence[Prompt], prefix: KeysValues) -> Tensor:
    """The next token's logits [prompts, vocabulary]. `prefix` holds the keys of the tokens that all share."""
    known = length_of(prefix)
    nodes: dict[tuple[int, int], int] = {}  # (parent node, token) -> node
    ancestors: list[list[int]] = []  # of each node, itself included
    embeds, positions, leaves = [], [], []
    for prompt in map(decoder.with_opening, prompts):
        path = [-1]
        read_before = len(nodes)
        for token in prompt.tokens[known:]:
            path.append(nodes.setdefault((path[-1], token), len(nodes)))
            if path[-1] == len(ancestors):
                ancestors.append(path[1:])
        first_new = prompt.length - (len(nodes) - read_before)
        embeds.append(prompt.embeds[first_new:])
        positions.append(prompt.positions[..., first_new:])
        leaves.append(path[-1])

    allowed = torch.ones(len(nodes), known + len(nodes), dtype=torch.bool)
    allowed[:, known:] = False
    pairs = [(node, known + earlier) for node, path in enumerate(ancestors) for earlier in path]
    allowed[tuple(torch.tensor(pairs).T)] = True
    device = embeds[0].device
    keys = torch.tensor([*range(known), *(known + len(path) - 1 for path in ancestors)], device=device)
    mask = windowed_mask(decoder.language_model, allowed[None].to(device), keys[known:, None], keys)
    row = torch.cat(embeds)[None]
    hidden = decoder.run(row, torch.cat(positions, -1).unsqueeze(-2), stacked([prefix]), mask)
    return decoder.logits(hidden[0, leaves])
