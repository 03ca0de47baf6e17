"""Taps read values inside the language model, and edits change them. A stream carries both in its `Probe`.

They are frozen dataclasses, so they can be part of a cache key. Layers and heads count from 0.
"""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from vlmcd.methods.tensor import Tensor

Head = tuple[int, int]  # a layer, and an attention head in it


@dataclass(frozen=True)
class States:
    """A tap: the output of these layers at the position that predicts the next token, as [layers, width]."""

    layers: tuple[int, ...]


@dataclass(frozen=True)
class Attention:
    """A tap: these heads' attention from that position to each image token, as [heads, image tokens]."""

    heads: tuple[Head, ...]

    @property
    def layers(self) -> tuple[int, ...]:
        return tuple(layer for layer, _ in self.heads)


Tap = States | Attention


class KeyMasks(NamedTuple):
    """Which of the tokens attended to belong to each part of the prompt. Both are boolean, [keys]."""

    picture: Tensor
    system: Tensor  # all that comes before the picture


@dataclass(frozen=True)
class Edit:
    """A change in some layers. To write your own, make a frozen dataclass that overrides one of the methods.

    `scope` says which positions change: "answer" those that predict a token of the answer, "text" all that
    follow the picture, and "all" the picture's own too, which then has to be read again.
    """

    layers: tuple[int, ...]
    scope: Literal["answer", "text", "all"] = field(default="text", kw_only=True)

    def scores(self, scores: Tensor, keys: KeyMasks) -> Tensor:
        """Attention scores [heads, positions, keys], before the causal mask and the softmax."""
        return scores

    def head_outputs(self, outputs: Tensor) -> Tensor:
        """What each head gathered [heads, positions, head width], before the output projection."""
        return outputs

    def states(self, states: Tensor) -> Tensor:
        """The layer's output [positions, width]."""
        return states


@dataclass(frozen=True)
class ScaleAttention(Edit):
    """Multiplies the attention weights on the picture by a positive factor, and renormalises."""

    factor: float

    def scores(self, scores: Tensor, keys: KeyMasks) -> Tensor:
        return scores + math.log(self.factor) * keys.picture


@dataclass(frozen=True)
class SilenceHeads(Edit):
    """Sets the output of these heads to zero, in each of the layers."""

    heads: tuple[int, ...]

    def head_outputs(self, outputs: Tensor) -> Tensor:
        outputs[list(self.heads)] = 0
        return outputs


@dataclass(frozen=True)
class AddVector(Edit):
    """Adds a steering vector, as wide as the model, to the output of each of the layers."""

    vector: tuple[float, ...]

    def states(self, states: Tensor) -> Tensor:
        return states + states.new_tensor(self.vector)


@dataclass(frozen=True)
class Probe:
    """The taps and edits of one stream."""

    edits: tuple[Edit, ...] = ()
    taps: tuple[Tap, ...] = ()
    layer: int | None = None  # the stream's logits come from this layer, through the logit lens

    def __bool__(self) -> bool:
        return bool(self.edits or self.all_taps)

    @property
    def all_taps(self) -> tuple[Tap, ...]:
        """Its own taps, and the one that its logit lens needs."""
        return self.taps if self.layer is None else (*self.taps, States((self.layer,)))

    @classmethod
    def merged(cls, probes: list[Self]) -> Self:
        """Joins the taps of probes that have the same edits, so that they share one forward pass."""
        return cls(probes[0].edits, tuple(dict.fromkeys(tap for probe in probes for tap in probe.all_taps)))
