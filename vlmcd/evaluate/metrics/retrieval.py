"""Recall@1: does a caption pick out its own picture among all, and a picture its own caption?"""

import numpy as np

_QUERIES_AT_ONCE = 512


def recall_at_1(queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """For each query, 1 if the candidate in the same row is its nearest. Both are [row, width] unit vectors.

    Short captions are often word for word the same. Where k candidates tie, each is a hit of 1/k.
    """
    distinct, place, copies = np.unique(candidates, axis=0, return_inverse=True, return_counts=True)
    hits = []
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        rows = slice(start, start + _QUERIES_AT_ONCE)
        cosines = queries[rows] @ distinct.T
        nearest = cosines == cosines.max(axis=1, keepdims=True)
        hits.append(nearest[np.arange(len(nearest)), place[rows]] / (nearest @ copies))
    return np.concatenate(hits)
