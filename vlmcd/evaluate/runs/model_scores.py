"""What further measures, such as retrieval, have found of a run's captions, and how a report counts it."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from vlmcd.evaluate.items import Answer
from vlmcd.evaluate.metrics.scoring import Benchmark, Figures, Tally, percent
from vlmcd.evaluate.runs.folder import RunRecord, RunVersion, parse
from vlmcd.evaluate.runs.journal import Completion

MEASURES = "measures"  # a folder in the run's


class MeasureNote(RunRecord):
    name: str
    metrics: tuple[str, ...]
    by: str = ""  # the models, without which its figures cannot be compared
    note: str  # what did the measuring, and what it left out


class Measured(RunVersion):
    about: MeasureNote
    captions: str  # their digest
    values: dict[str, list[dict[str, float]]]  # by arm, and then in the order of its rows


def captions_digest(rows: Mapping[str, Sequence[Completion]]) -> str:
    facts = [(row.arm, row.item, row.seed, row.text) for own in rows.values() for row in own]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


def read_measured(run: Path, rows: Mapping[str, Sequence[Completion]]) -> Iterator[Measured]:
    """A measure that has not seen just these captions comes without values."""
    for file in sorted((run / MEASURES).glob("[!.]*.json")):
        found = parse(Measured, file.read_bytes(), file.name)
        if found.captions != captions_digest(rows):
            name = found.about.name
            note = f"There are captions that {name} has not measured: run `vlmcd measure RUN {name}`."
            about = MeasureNote(name=name, metrics=(), note=note)
            found = found.model_copy(update={"about": about, "values": {}})
        yield found


def with_means(benchmark: Benchmark, names: Sequence[str]) -> Benchmark:
    """The benchmark with the mean of each measured value among its metrics, so that these get intervals."""

    def tally(answers: Sequence[Answer]) -> Iterator[Tally]:
        yield from benchmark.tally(answers)
        for answer in answers:
            for name, value in answer.measured.items():
                yield answer.item, {f"{name} sum": value, f"{name} count": 1}

    def metrics(counts: Figures) -> Figures:
        means = {name: percent(counts[f"{name} sum"], counts[f"{name} count"]) / 100 for name in names}
        return benchmark.metrics(counts) | means

    return replace(benchmark, tally=tally, metrics=metrics) if names else benchmark
