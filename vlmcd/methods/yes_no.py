"""Compares yes with no. Each has several spellings (" Yes", "yes"), which count as one answer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from vlmcd.methods.tensor import Tensor


@dataclass(frozen=True)
class YesNo:
    """The indices of each answer's spellings, in a vocabulary or in a list of tokens."""

    yes: tuple[int, ...] = ()
    no: tuple[int, ...] = ()

    @classmethod
    def among(cls, texts: Iterable[tuple[int, str]]) -> Self:
        words = [(place, text.strip().lower()) for place, text in texts]
        return cls(*(tuple(place for place, word in words if word == answer) for answer in ("yes", "no")))

    @classmethod
    def of(cls, tokenizer: Any) -> Self:
        spellings = [space + word for word in ("Yes", "yes", "No", "no") for space in ("", " ")]
        tokens = sorted({t for text in spellings for t in tokenizer.encode(text, add_special_tokens=False)})
        return cls.among((token, tokenizer.decode([token])) for token in tokens)

    def pooled(self, probabilities: Sequence[float]) -> tuple[float, float]:
        return sum(probabilities[place] for place in self.yes), sum(probabilities[place] for place in self.no)

    def log_odds(self, logits: Tensor) -> Tensor:
        """The log-odds of yes against no, from logits [..., vocabulary]."""
        return logits[..., list(self.yes)].logsumexp(-1) - logits[..., list(self.no)].logsumexp(-1)
