"""How far a picture supports a claim: this project's own measure, from the model's own answers."""

import math
from collections.abc import Sequence

SETTLED = 0.85  # one with more needs no closer look, which could only add to it


def support(whole: float, closer: Sequence[float], hesitation: float) -> float:
    """From the log-odds of a yes for the photo and for enlarged parts, and the entropy at the word.

    The weights were chosen for SmolVLM-256M. The result is a score, and not a probability.
    """
    score = 0.25 * whole + 0.35 * max(closer, default=-math.inf) - 0.4 * hesitation - 0.9
    return (1 + math.tanh(score / 2)) / 2
