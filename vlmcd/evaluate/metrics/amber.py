"""AMBER's generative scores (Wang et al., 2023): which of a caption's nouns are in the picture?"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

SIMILAR_ABOVE = 0.8


class AmberCounts(NamedTuple):
    """One caption's counts, which are summed over all captions to give the scores."""

    mentions: int
    false_mentions: int
    present: int
    named_present: int
    tempting: int  # absent objects that people would expect in the scene
    named_tempting: int


@dataclass(frozen=True, eq=False)
class ObjectWords:
    """The benchmark's vocabulary."""

    related: Mapping[str, Sequence[str]]  # object -> the other words that count as naming it
    never_false: frozenset[str]  # words with too many meanings to judge
    similarity: Callable[[str, str], float]

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset(self.related).union(*self.related.values())

    def count(self, nouns: Iterable[str], present: Sequence[str], tempting: Sequence[str]) -> AmberCounts:
        mentions = [noun for noun in nouns if noun in self.known]
        named_present, named_tempting = set(), set()
        false = 0
        for noun in mentions:
            if noun in self.never_false:
                continue
            named = self._same(noun, present)
            if not named:
                named_tempting |= self._same(noun, tempting) | self._similar(noun, tempting)
                named = self._similar(noun, present)
            named_present |= named
            false += not named
        return AmberCounts(
            len(mentions), false, len(present), len(named_present), len(tempting), len(named_tempting)
        )

    def _same(self, noun: str, objects: Sequence[str]) -> set[int]:
        return self._first(objects, lambda word: word == noun)

    def _similar(self, noun: str, objects: Sequence[str]) -> set[int]:
        return self._first(objects, lambda word: word == noun or self.similarity(noun, word) > SIMILAR_ABOVE)

    def _first(self, objects: Sequence[str], fits: Callable[[str], bool]) -> set[int]:
        """The position of the first object that has a fitting word, as a set of one or none."""
        words = [(n, word) for n, name in enumerate(objects) for word in self.related.get(name, ())]
        return next(({n} for n, word in [*words, *enumerate(objects)] if fits(word)), set())
