"""Scores a run's captions with other models, such as a retriever, and publishes the report again."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.metrics.scoring import Benchmark
from vlmcd.evaluate.model_metrics.settings import MeasureSettings
from vlmcd.evaluate.model_metrics.table import MEASURES, Measure, MeasureInputs, Scores
from vlmcd.evaluate.reports.publish import publish
from vlmcd.evaluate.reports.report import Report
from vlmcd.evaluate.runs.fingerprints import check_pictures
from vlmcd.evaluate.runs.finished import FinishedRun
from vlmcd.evaluate.runs.folder import RunFolder
from vlmcd.evaluate.runs.model_scores import SCORES_FOLDER, MeasureNote, ModelScores, captions_digest
from vlmcd.evaluate.tracking import Track, tracking_reports, untracked
from vlmcd.files import write_atomically
from vlmcd.settings import look_up

REPLIES = "replies.jsonl"


def prepare_measures(
    settings: MeasureSettings, benchmark: Benchmark, items: Sequence[Item]
) -> dict[str, Measure]:
    """Loads the measures' models now, so that a missing one is reported before a long run."""
    loaders = {name.strip().lower(): look_up("measure", name, MEASURES) for name in settings.measures}
    if loaders and not benchmark.captions:
        raise VlmcdError(f"The measure {min(loaders)} is for captions, and {benchmark.title} has questions.")
    inputs = MeasureInputs(settings, items)
    return {name: load(inputs) for name, load in loaders.items()}


def publish_measured(
    folder: RunFolder, benchmark: Benchmark, items: Sequence[Item], measures: dict[str, Measure], track: Track
) -> Report:
    """Runs each measure and rewrites the report after it, so that a failure in the next one loses nothing."""
    report = publish(folder, benchmark, items)
    cache = folder.path / SCORES_FOLDER / REPLIES
    for name, measure in measures.items():
        finished = FinishedRun.read(folder, benchmark, items)
        seeds = len(finished.run.setup.seeds)
        captions = [
            [row.text for row in rows[n::seeds]] for rows in finished.rows.values() for n in range(seeds)
        ]
        with tracking_reports(track):
            scores = measure.score(list(finished.items.values()), captions, cache)
        file = folder.path / SCORES_FOLDER / f"{name}.json"
        write_atomically(file, _scores_by_arm(name, scores, finished).model_dump_json().encode())
        report = publish(folder, benchmark, items)
    return report


def _scores_by_arm(name: str, scores: Scores, finished: FinishedRun) -> ModelScores:
    """A picture counts only if all its captions have a score, so that all arms share the same pictures."""
    seeds = len(finished.run.setup.seeds)
    pictures = len(finished.items)
    gaps = {n for rows in scores.values.values() for row in rows for n in range(pictures) if row[n] is None}
    if len(gaps) == pictures:
        raise VlmcdError(f"No picture got a score in {name} for all its captions. {scores.note}")
    note = scores.note
    if gaps:
        note += f" No method counts the {len(gaps):,} of {pictures:,} pictures where a caption has no score."

    def by_metric(row: int, picture: int) -> dict[str, Any]:
        return {metric: rows[row][picture] for metric, rows in scores.values.items() if picture not in gaps}

    values = {
        arm: [by_metric(n * seeds + seed, picture) for picture in range(pictures) for seed in range(seeds)]
        for n, arm in enumerate(finished.rows)
    }
    about = MeasureNote(name=name, metrics=tuple(scores.values), by=", ".join(scores.by), note=note)
    return ModelScores(about=about, captions=captions_digest(finished.rows), values=values)


def measure_run(
    path: Path, settings: MeasureSettings, track: Track = untracked, force: bool = False
) -> Report:
    """Adds measures to a finished run, without loading its model or writing its captions again."""
    folder = RunFolder(path, force)
    benchmark, items = folder.read_dataset()
    check_pictures(path, items)
    with folder.locked():
        return publish_measured(folder, benchmark, items, prepare_measures(settings, benchmark, items), track)
