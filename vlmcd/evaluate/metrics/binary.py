"""Accuracy, precision, recall and F1 of answers to yes-or-no questions."""

import numpy as np

from vlmcd.evaluate.metrics.scoring import Figures, percent, percent_or_zero


def binary_metrics(counts: Figures, positive: str) -> Figures:
    """`positive` is the positive class, "yes" or "no".

    For "yes", it reads the counts `questions`, `right`, `said_yes`, `true_yes` and `right_yes`.
    """
    said, true, found = (counts[f"{name}_{positive}"] for name in ("said", "true", "right"))
    # A model that never gives that answer has a precision of 0, as in scikit-learn. No questions give NaN.
    if_any = np.where(counts["questions"] > 0, 1, np.nan)
    return {
        "accuracy": percent(counts["right"], counts["questions"]),
        "precision": if_any * percent_or_zero(found, said),
        "recall": percent(found, true),
        "f1": if_any * percent_or_zero(2 * found, said + true),
    }


def without_prefix(counts: Figures, prefix: str) -> Figures:
    """The counts whose names start with `prefix`, under the rest of their names."""
    return {name.removeprefix(prefix): count for name, count in counts.items() if name.startswith(prefix)}
