"""CHAIR (Rohrbach et al., 2018): how often captions name objects that are not in the picture."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from vlmcd.errors import VlmcdError
from vlmcd.text.vocabulary import Mention, Vocabulary

__all__ = ["ChairCounts", "Mention", "Vocabulary", "chair", "chair_counts"]


class ChairCounts(NamedTuple):
    """One caption's share of the scores. Counts add up over captions, so they can be resampled."""

    captions: int
    false_captions: int
    mentions: int  # repeats count each time, as in the official scorer
    false_mentions: int
    objects: int
    named_objects: int


def chair_counts(caption: str, objects: Collection[str], vocabulary: Vocabulary | None = None) -> ChairCounts:
    vocabulary = vocabulary or Vocabulary.default()
    present = {vocabulary.class_of(name) for name in objects}
    if None in present:
        unknown = min(name for name in objects if vocabulary.class_of(name) is None)
        raise VlmcdError(
            f"{unknown!r} is not one of the vocabulary's {len(vocabulary.classes)} object classes."
        )
    named = [mention.object for mention in vocabulary.mentions(caption)]
    false = sum(name not in present for name in named)
    return ChairCounts(1, int(false > 0), len(named), false, len(present), len(present.intersection(named)))


def chair(
    rows: Iterable[tuple[str, Collection[str]]], vocabulary: Vocabulary | None = None
) -> dict[str, float]:
    """`chair_s`, `chair_i` and `recall` in percent, over rows of (caption, objects in its picture)."""
    counts = [chair_counts(caption, objects, vocabulary) for caption, objects in rows]
    if not counts:
        raise VlmcdError("There are no captions to score.")
    total = ChairCounts(*np.sum(counts, axis=0).tolist())
    return {
        "chair_s": 100 * total.false_captions / total.captions,
        "chair_i": 100 * total.false_mentions / max(total.mentions, 1),
        "recall": 100 * total.named_objects / max(total.objects, 1),
    }
