"""Compare a caption's words with those of its references: BLEU, CIDEr, unigram recall and repetition."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from sacrebleu.metrics import BLEU

Words = tuple[str, ...]
ORDERS = (1, 2, 3, 4)

_TOKEN = re.compile(r"\w+?(?=n't\b)|n't\b|(?<=\w)'(?:s|re|ve|ll|d|m)\b|\d+(?:[.,:]\d+)+|\w+(?:-\w+)*")
_LENGTH_SIGMA = 6
_BLEU = BLEU(tokenize="none", smooth_method="none", effective_order=True)


def tokenize(text: str) -> Words:
    """Lower-case words without punctuation. Endings such as 's are split off, as in COCO's tokenizer."""
    return tuple(_TOKEN.findall(text.lower().replace("’", "'")))


def ngrams(tokens: Words, order: int) -> Counter[Words]:
    return Counter(tokens[start : start + order] for start in range(len(tokens) - order + 1))


def repetition_counts(tokens: Words) -> dict[str, int]:
    """A 3-gram is repeated if it has come earlier in the same caption."""
    trigrams = ngrams(tokens, 3)
    return {"trigrams": trigrams.total(), "repeated_trigrams": trigrams.total() - len(trigrams)}


def unigram_counts(tokens: Words, references: Sequence[Words]) -> dict[str, int]:
    """How many distinct words the references have between them, and how many of those the caption has."""
    wanted = {word for reference in references for word in reference}
    return {"reference_words": len(wanted), "recalled_words": len(wanted.intersection(tokens))}


def bleu_counts(tokens: Words, references: Sequence[Words]) -> dict[str, int]:
    """One caption's n-gram counts. Their sums over all captions are the input of `bleu`."""
    score = _BLEU.sentence_score(" ".join(tokens), [" ".join(each) for each in references])
    return (
        {"length": score.sys_len, "closest_length": score.ref_len}
        | {f"matched_{order}": score.counts[order - 1] for order in ORDERS}
        | {f"guessed_{order}": score.totals[order - 1] for order in ORDERS}
    )


def bleu(counts: Mapping[str, np.ndarray], order: int = 4) -> np.ndarray:
    """Unsmoothed corpus BLEU in percent. It takes arrays, so that it scores many resamples at once."""
    precisions = [counts[f"matched_{n}"] / np.maximum(counts[f"guessed_{n}"], 1) for n in ORDERS[:order]]
    brevity = np.exp(np.minimum(0, 1 - counts["closest_length"] / np.maximum(counts["length"], 1)))
    return 100 * brevity * np.prod(precisions, axis=0) ** (1 / order)


class Cider:
    """CIDEr-D (Vedantam et al., 2015). N-grams weigh more the fewer pictures' references use them."""

    def __init__(self, references_by_picture: Collection[Sequence[Words]]) -> None:
        self._picture_count = len(references_by_picture)
        self._pictures_using: Counter[Words] = Counter()
        for references in references_by_picture:
            self._pictures_using.update(
                {gram for each in references for n in ORDERS for gram in ngrams(each, n)}
            )

    def score(self, tokens: Words, references: Sequence[Words]) -> float:
        """One caption's score, from 0 to 10. Papers print the mean over pictures, times 100."""
        total = 0.0
        for order in ORDERS:
            weights = self._weights(tokens, order)
            for reference in references:
                length_penalty = math.exp(-((len(tokens) - len(reference)) ** 2) / (2 * _LENGTH_SIGMA**2))
                total += length_penalty * _clipped_cosine(weights, self._weights(reference, order))
        return 10 * total / (len(ORDERS) * len(references))

    def _weights(self, tokens: Words, order: int) -> dict[Words, float]:
        return {
            gram: count * math.log(self._picture_count / max(1, self._pictures_using[gram]))
            for gram, count in ngrams(tokens, order).items()
        }


def _clipped_cosine(caption: Mapping[Words, float], reference: Mapping[Words, float]) -> float:
    """Clipping means that saying a good word twice earns nothing more."""
    overlap = sum(min(caption.get(gram, 0), weight) * weight for gram, weight in reference.items())
    return overlap / (math.hypot(*caption.values()) * math.hypot(*reference.values())) if overlap else 0.0
