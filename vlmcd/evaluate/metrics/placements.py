"""AUC: the chance that a true yes has a larger margin than a true no, where a tie is half a win.

A method that only says yes more often changes accuracy, but not this.
"""

import numpy as np

AUC_COLUMNS = 4


def auc_counts(margins: np.ndarray, is_yes: np.ndarray) -> np.ndarray:
    """[answer, (is a yes, its share of wins, is a no, its share of losses)]. Zeros where the margin is NaN.

    These are DeLong's placements. They add up, so AUC is resampled like any other metric.
    """
    counts = np.zeros((len(margins), AUC_COLUMNS))
    known = ~np.isnan(margins)
    yes, no = known & is_yes, known & ~is_yes
    if yes.any() and no.any():
        counts[yes, 0], counts[yes, 1] = 1, _share_below(margins[yes], margins[no])
        counts[no, 2], counts[no, 3] = 1, 1 - _share_below(margins[no], margins[yes])
    return counts


def _share_below(margins: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    rivals = np.sort(rivals)
    return (np.searchsorted(rivals, margins) + np.searchsorted(rivals, margins, "right")) / (2 * len(rivals))


def auc_of(sums: np.ndarray) -> np.ndarray:
    """The AUC in percent, from summed counts [sample, AUC_COLUMNS]. NaN unless both truths occur.

    The first sample is the original data. A resample's AUC differs from it by the change in the mean
    placement of the yeses plus that of the noes.
    """
    sides = sums[:, 1::2] / np.where(sums[:, ::2] > 0, sums[:, ::2], np.nan)
    return 100 * (sides.sum(axis=1) - sides[0, 0])
