"""Which questions a run asks: a benchmark's files, perhaps cut down to a sample."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.metrics.scoring import Benchmark
from vlmcd.files import json_digest
from vlmcd.grouping import grouped
from vlmcd.settings import look_up
from vlmcd.text.vocabulary import Vocabulary

CHOSEN_MISTAKES = (
    "These questions were chosen because a model answered them wrongly, so they flatter any method: any "
    "change of an answer can only help, even a random one. Measure on an ordinary benchmark too."
)


class Dataset(BaseModel):
    model_config = ConfigDict(frozen=True)

    benchmark: str
    data: Path
    images: Path | None = None
    synonyms: Path | None = None
    limit: int | None = None

    @property
    def name(self) -> str:
        name = self.benchmark.strip().lower()
        return next((key for key, benchmark in BENCHMARKS.items() if name in benchmark.aliases), name)

    @property
    def captions(self) -> bool:
        return look_up("benchmark", self.name, BENCHMARKS).captions

    def read(self) -> tuple[Benchmark, list[Item]]:
        benchmark = look_up("benchmark", self.name, BENCHMARKS)
        if self.synonyms and benchmark.with_vocabulary:
            benchmark = benchmark.with_vocabulary(Vocabulary.from_file(self.synonyms))
        items = benchmark.read(self.data, self.images)
        if all(item.options for item in items):
            benchmark = replace(benchmark, style="letter")
        if any(item.is_known_mistake for item in items):
            # A hunt adds no instruction to its questions, and with one the mistakes might not recur.
            benchmark = replace(benchmark, style="free", caveat=CHOSEN_MISTAKES)
        return benchmark, limited(items, self.limit)

    def absolute(self) -> "Dataset":
        return self.model_copy(update={k: v.resolve() for k, v in self if isinstance(v, Path)})


def limited(items: Sequence[Item], limit: int | None) -> list[Item]:
    """Takes one whole group from each category in turn, until there are at least `limit` items."""
    if limit is None:
        return list(items)
    categories = grouped(items, lambda item: item.category).values()
    groups = [grouped(category, lambda item: item.group or item.id).values() for category in categories]
    chosen: set[str] = set()
    for group in itertools.chain(*itertools.zip_longest(*groups)):
        if len(chosen) >= limit:
            break
        chosen.update(item.id for item in group or ())
    return [item for item in items if item.id in chosen]


def by_picture(items: Sequence[Item]) -> list[list[Item]]:
    return list(grouped(items, lambda item: item.picture).values())


def digest(items: Sequence[Item]) -> str:
    """A digest that changes with any question or answer, but not when the files are moved."""
    facts = [
        (i.id, Path(i.picture).name, i.prompt, i.category, i.truth, sorted(i.objects or ()), *i.history)
        for i in items
    ]
    return json_digest(facts)
