"""Stores the scores that other models gave a run's captions, and adds them to its metrics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from vlmcd.evaluate.items import Answer
from vlmcd.evaluate.metrics.scoring import Benchmark, Figures, Tally, percent
from vlmcd.evaluate.runs.folder import RunRecord, RunVersion, parse
from vlmcd.evaluate.runs.journal import Completion
from vlmcd.files import json_digest

SCORES_FOLDER = "measures"  # inside the run's folder


class MeasureNote(RunRecord):
    name: str
    metrics: tuple[str, ...]
    by: str = ""  # the models that did the scoring
    note: str  # tells the reader how the scores were made, and what they leave out


class ModelScores(RunVersion):
    about: MeasureNote
    captions: str  # a digest of the captions that were scored
    values: dict[str, list[dict[str, float]]]  # by arm, and then in the order of its rows


def captions_digest(rows: Mapping[str, Sequence[Completion]]) -> str:
    return json_digest([(row.arm, row.item, row.seed, row.text) for own in rows.values() for row in own])


def read_model_scores(run: Path, rows: Mapping[str, Sequence[Completion]]) -> Iterator[ModelScores]:
    """The stored scores. If the run's captions have changed since, only a note to measure again is kept."""
    for file in sorted((run / SCORES_FOLDER).glob("[!.]*.json")):
        found = parse(ModelScores, file.read_bytes(), file.name)
        if found.captions != captions_digest(rows):
            name = found.about.name
            note = f"There are captions that {name} has not measured: run `vlmcd measure RUN {name}`."
            about = MeasureNote(name=name, metrics=(), note=note)
            found = found.model_copy(update={"about": about, "values": {}})
        yield found


def with_means(benchmark: Benchmark, names: Sequence[str]) -> Benchmark:
    """Adds the mean of each named score to the metrics, so that it gets an interval like any other."""

    def tally(answers: Sequence[Answer]) -> Iterator[Tally]:
        yield from benchmark.tally(answers)
        for answer in answers:
            for name in names:
                value = answer.measured.get(name)
                yield answer.item, {f"{name} sum": value or 0, f"{name} count": value is not None}

    def metrics(counts: Figures) -> Figures:
        means = {name: percent(counts[f"{name} sum"], counts[f"{name} count"]) / 100 for name in names}
        return benchmark.metrics(counts) | means

    return replace(benchmark, tally=tally, metrics=metrics) if names else benchmark
