"""Carries out the taps and edits of a batch's rows during one forward pass of the language model.

Attention goes through transformers' `AttentionInterface`, and layer outputs through forward hooks. Both are
in place only during that pass, so they cost a batch without a probe nothing.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from vlmcd.errors import VlmcdError
from vlmcd.methods.probes import Attention, Edit, Head, KeyMasks, Probe, States, Tap

IMPLEMENTATION = "vlmcd_probing"


@dataclass(frozen=True)
class PromptParts:
    """Where the parts of a prompt lie, counted in its own tokens."""

    picture: Tensor  # the position of each image token
    last: int  # the position that predicts the answer's first token

    def start_of(self, edit: Edit) -> int:
        after_picture = int(self.picture[-1]) + 1 if len(self.picture) else 0
        return {"answer": self.last, "text": after_picture, "all": 0}[edit.scope]


@dataclass
class ProbedRow:
    """One row of a forward pass, and what its taps have recorded."""

    probe: Probe
    parts: PromptParts
    padding: int  # tokens of padding before its keys in the KV cache
    known: int  # its tokens that the KV cache held before this pass
    new: int  # its tokens that this pass reads
    states: dict[int, Tensor] = field(default_factory=dict)
    attention: dict[Head, Tensor] = field(default_factory=dict)

    def edits_in(self, layer: int) -> list[tuple[Edit, int]]:
        """Each edit of this layer, with the first of the new tokens that it changes."""
        edits = (edit for edit in self.probe.edits if layer in edit.layers)
        return [(edit, max(0, self.parts.start_of(edit) - self.known)) for edit in edits]

    def heads_in(self, layer: int) -> list[int]:
        taps = (tap for tap in self.probe.taps if isinstance(tap, Attention))
        return [head for tap in taps for its_layer, head in tap.heads if its_layer == layer]

    def key_masks(self, length: int, device: torch.device) -> KeyMasks:
        positions = torch.arange(length) - self.padding
        system = (positions >= 0) & (positions < (self.parts.picture[0] if len(self.parts.picture) else 0))
        return KeyMasks(torch.isin(positions, self.parts.picture).to(device), system.to(device))

    def tapped(self) -> dict[Tap, Tensor]:
        return {tap: torch.stack(self._recorded(tap)) for tap in self.probe.taps}

    def _recorded(self, tap: Tap) -> list[Tensor]:
        try:
            if isinstance(tap, States):
                return [self.states[layer] for layer in tap.layers]
            return [self.attention[head] for head in tap.heads]
        except KeyError as missing:
            raise VlmcdError(f"This model has no attention head at (layer, head) {missing}.") from None


def probed_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    *,
    probed_rows: Sequence[ProbedRow],
    usual_implementation: str,
    **options: Any,
) -> tuple[Tensor, None]:
    """Runs the model's usual attention, then works out again only the positions that a probe concerns."""
    eager = sys.modules[type(module).__module__].eager_attention_forward
    usual = ALL_ATTENTION_FUNCTIONS.get_interface(usual_implementation, eager)
    output = usual(module, query, key, value, mask, **options)[0]  # [rows, positions, heads, head width]
    layer = module.layer_idx
    heads_per_key = query.shape[1] // key.shape[1]
    for index, row in enumerate(probed_rows):
        edits = row.edits_in(layer)
        heads = row.heads_in(layer)
        if not edits and not heads:
            continue
        first = min([row.new - 1, *(start for _, start in edits)])
        positions = slice(first, row.new)
        keys = key[index].repeat_interleave(heads_per_key, 0).float()
        scores = query[index, :, positions].float() @ keys.mT * options["scaling"]
        if cap := options.get("softcap"):
            scores = (scores / cap).tanh() * cap
        key_masks = row.key_masks(keys.shape[1], keys.device)
        for edit, start in edits:
            scores[:, start - first :] = edit.scores(scores[:, start - first :], key_masks)
        weights = (scores + mask[index, :, positions]).softmax(-1)
        on_picture = weights[:, -1, key_masks.picture].cpu() if heads else ()
        row.attention |= {(layer, head): one for head, one in enumerate(on_picture) if head in heads}
        if edits:
            gathered = weights @ value[index].repeat_interleave(heads_per_key, 0).float()
            for edit, start in edits:
                gathered[:, start - first :] = edit.head_outputs(gathered[:, start - first :])
            output[index, positions] = gathered.transpose(0, 1).to(output.dtype)
    return output, None


AttentionInterface.register(IMPLEMENTATION, probed_attention)


def _after_layer(
    rows: Sequence[ProbedRow], layer: int, _module: nn.Module, _inputs: Any, output: Tensor
) -> None:
    for states, row in zip(output, rows, strict=True):
        for edit, start in row.edits_in(layer):
            states[start : row.new] = edit.states(states[start : row.new])
        row.states[layer] = states[row.new - 1].to("cpu", copy=True)


@contextmanager
def probing(config: Any, layers: nn.ModuleList, rows: Sequence[ProbedRow]) -> Iterator[dict[str, Any]]:
    """Installs the probes for one forward pass, and yields its extra arguments. The pass needs a mask."""
    touched = {layer for row in rows for one in (*row.probe.edits, *row.probe.taps) for layer in one.layers}
    if missing := touched.difference(range(len(layers))):
        raise VlmcdError(f"This model has layers 0 to {len(layers) - 1}, and no layer {min(missing)}.")
    usual = config._attn_implementation
    with ExitStack() as undo:
        for layer in touched:
            undo.enter_context(layers[layer].register_forward_hook(partial(_after_layer, rows, layer)))
        undo.callback(setattr, config, "_attn_implementation", usual)
        config._attn_implementation = IMPLEMENTATION
        yield {"probed_rows": rows, "usual_implementation": usual}
