"""AUC: the chance that a true yes has a larger margin than a true no, where a tie is half a win.

A method that only says yes more often changes accuracy, but not this.
"""

import numpy as np

AUC_COLUMNS = 4


def auc_counts(margins: np.ndarray, is_yes: np.ndarray) -> np.ndarray:
    """DeLong's placements, which add up, so that AUC can be resampled like any other metric.

    Returns [answer, (truth is yes, share of noes below it, truth is no, share of yeses above it)].
    An answer whose margin is NaN gets zeros.
    """
    counts = np.zeros((len(margins), AUC_COLUMNS))
    known = ~np.isnan(margins)
    yes, no = known & is_yes, known & ~is_yes
    if yes.any() and no.any():
        counts[yes, 0], counts[yes, 1] = 1, _share_below(margins[yes], margins[no])
        counts[no, 2], counts[no, 3] = 1, 1 - _share_below(margins[no], margins[yes])
    return counts


def _share_below(margins: np.ndarray, others: np.ndarray) -> np.ndarray:
    others = np.sort(others)
    return (np.searchsorted(others, margins) + np.searchsorted(others, margins, "right")) / (2 * len(others))


def auc_of(sums: np.ndarray) -> np.ndarray:
    """The AUC in percent, from summed counts [sample, AUC_COLUMNS]. NaN unless both truths occur.

    The first sample is the original data. A resample's AUC differs from it by the change in the mean
    placement of the yeses plus that of the noes.
    """
    sides = sums[:, 1::2] / np.where(sums[:, ::2] > 0, sums[:, ::2], np.nan)
    return 100 * (sides.sum(axis=1) - sides[0, 0])
