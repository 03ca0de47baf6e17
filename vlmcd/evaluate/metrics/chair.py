"""CHAIR (Rohrbach et al., 2018): how often captions name objects that are not in the picture."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.metrics.scoring import Figures, percent, percent_or_zero
from vlmcd.text.vocabulary import Vocabulary


class ChairCounts(NamedTuple):
    """One caption's counts. They add up over captions, so the bootstrap can resample them."""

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


def chair_metrics(counts: Figures) -> Figures:
    """`chair_s`, `chair_i` and `recall` in percent, from summed `ChairCounts`."""
    return {
        "chair_s": percent(counts["false_captions"], counts["captions"]),
        "chair_i": percent_or_zero(counts["false_mentions"], counts["mentions"]),
        "recall": percent_or_zero(counts["named_objects"], counts["objects"]),
    }


def chair(
    rows: Iterable[tuple[str, Collection[str]]], vocabulary: Vocabulary | None = None
) -> dict[str, float]:
    """The metrics over rows of (caption, objects in its picture)."""
    counts = [chair_counts(caption, objects, vocabulary) for caption, objects in rows]
    if not counts:
        raise VlmcdError("There are no captions to score.")
    sums = dict(zip(ChairCounts._fields, np.sum(counts, axis=0), strict=True))
    return {name: float(value) for name, value in chair_metrics(sums).items()}
