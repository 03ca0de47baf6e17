"""Rules turn the original's logits and a contrast's, each [vocabulary], into the next token's logits.

The cutoff comes after every rule. A banned token has the logit -inf, and never comes back.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from vlmcd.methods.probes import Tap
from vlmcd.methods.tensor import Tensor
from vlmcd.methods.yes_no import YesNo
from vlmcd.settings import Settings


@dataclass(frozen=True)
class Moment:
    """The logits and settings that a selection and a rule get at one token."""

    step: int  # from 0
    settings: Settings
    original: Tensor  # logits
    contrasts: Mapping[str, Tensor]  # logits, by name
    distances: Callable[[], Mapping[str, float]]  # of each contrast from the original
    answers: YesNo
    taps: Mapping[str, Mapping[Tap, Tensor]] = field(default_factory=dict)  # by contrast, then by tap


@dataclass(frozen=True)
class Rule:
    logits: Callable[[Tensor, Tensor, Moment], Tensor]  # from the original's and the selected contrast's
    formula: str = ""  # for readers; a setting's name in braces stands for its value, {lifted} for 1 + alpha
    reads: tuple[str, ...] = ()  # the names of the settings that it uses
    # A score of yes against no for AUC, if the log-odds of the rule's logits are not a good one.
    margin: Callable[[Tensor, Tensor, Moment], Tensor] | None = None
    action: str = "the rule"  # the subject of the verdict's "... lifts Yes from 20% to 70%"
    any_contrast: bool = True  # it makes sense with any view, such as a user's own picture


def plausible(logits: Tensor, beta: float) -> Tensor:
    """The cutoff: p >= beta max p, in logarithms."""
    return (logits - logits.max() >= (math.log(beta) if beta else -math.inf)) & logits.isfinite()


def distribution(logits: Tensor, original: Tensor, kept: Tensor) -> Tensor:
    """The softmax over the kept tokens. If the rule has cancelled them all, the original decides."""
    logits = logits.masked_fill(~kept, -math.inf).clamp(max=1e30)
    return logits.where(logits.isfinite().any(), original.masked_fill(~kept, -math.inf)).softmax(-1)


def subtract_probabilities(original: Tensor, contrast: Tensor, now: Moment) -> Tensor:
    """q = (1 + alpha) p - alpha p'"""
    alpha = now.settings.alpha
    return (1 + alpha) * original.softmax(-1) - alpha * contrast.softmax(-1)


def probability(original: Tensor, contrast: Tensor, now: Moment) -> Tensor:
    return subtract_probabilities(original, contrast, now).clamp(min=0).log()


def probability_margin(original: Tensor, contrast: Tensor, now: Moment) -> Tensor:
    """q(yes) - q(no), relative to the original's mass on both. Clamping q would tie all sure answers."""
    q = subtract_probabilities(original, contrast, now)
    yes, no = list(now.answers.yes), list(now.answers.no)
    return (q[yes].sum() - q[no].sum()) / original.softmax(-1)[yes + no].sum()


def logit(original: Tensor, contrast: Tensor, now: Moment) -> Tensor:
    """l + alpha (l - l')"""
    return original + now.settings.alpha * (original - contrast.clamp(min=-1e30))  # 0 times inf is NaN


SUBTRACTING = "subtracting it"
PROBABILITY = Rule(
    probability,
    "Final = {lifted} × original − {alpha} × selected, cut off and renormalised.",
    ("alpha",),
    probability_margin,
    SUBTRACTING,
)
LOGIT = Rule(
    logit, "Final logits = {lifted} × original − {alpha} × selected.", ("alpha",), action=SUBTRACTING
)
# For a method that edits the model: the edited stream writes the text alone.
INSTEAD = Rule(lambda original, edited, now: edited, "Final = selected.", action="that", any_contrast=False)
