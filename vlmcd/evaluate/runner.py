"""Runs a benchmark into a folder, or resumes it. Under `accelerate launch`, processes share the work."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import torch
from accelerate import PartialState

from vlmcd.adapters.format import Adapter
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.dataset import by_picture, digest
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.metrics.scoring import Benchmark
from vlmcd.evaluate.reports.report import Report
from vlmcd.evaluate.rescoring import prepare_measures, publish_measured
from vlmcd.evaluate.runs.answerer import Answerer, open_pictures, split_into_batches
from vlmcd.evaluate.runs.arms import Arm, make_arm, unique
from vlmcd.evaluate.runs.cost import add_costs
from vlmcd.evaluate.runs.experiment import Experiment
from vlmcd.evaluate.runs.fingerprints import check_pictures, fingerprints, picture_digests
from vlmcd.evaluate.runs.folder import Run, RunFolder, Setup, Sources
from vlmcd.evaluate.runs.journal import JournalLine, append, read_journal
from vlmcd.evaluate.tracking import Track, untracked
from vlmcd.generation.adapters import shipped_adapter
from vlmcd.grouping import batched
from vlmcd.models.helpers.detector import detector_name
from vlmcd.models.loading import build
from vlmcd.models.running.backend import Backend
from vlmcd.settings import STYLE_SUFFIXES, look_up

Pending = tuple[list[Item], list[Arm]]  # a batch of items, and the arms that have yet to answer them


class _SingleProcess:
    """Replaces accelerate's `PartialState` when called from Python, as the user's program may own that."""

    is_main_process = True
    process_index = 0
    num_processes = 1

    def wait_for_everyone(self) -> None: ...

    def destroy_process_group(self) -> None: ...


def prepare(
    experiment: Experiment, benchmark: Benchmark, items: Sequence[Item], backend: Backend | None = None
) -> Answerer:
    """Checks the experiment, and only then loads its model, unless a loaded one is given."""
    settings = experiment.settings(benchmark)
    seeds = tuple(sorted({settings.changed(seed=seed).seed for seed in experiment.seeds or [settings.seed]}))
    style = look_up("answer style", experiment.style or benchmark.style, {s: s for s in STYLE_SUFFIXES})
    experiment.arms(settings)  # raises for an unknown method or a bad variation
    if experiment.pressure and (experiment.captions or not any(item.is_yes_no for item in items)):
        raise VlmcdError("--pressure needs questions whose answer is yes or no, and there are none here.")
    adapter = Adapter.open(experiment.adapter) if experiment.adapter else None
    backend = backend or build.load_backend(experiment.model, experiment.precision)
    adapter = (adapter or shipped_adapter(backend)) if experiment.captions else None
    setup = Setup(
        benchmark=experiment.dataset.name,
        limit=experiment.dataset.limit,
        questions=digest(items),
        settings=settings,
        seeds=seeds,
        style=None if experiment.captions else style,
        pressure=experiment.pressure,
        prompt=benchmark.prompt if experiment.prompt is None else experiment.prompt,
        adapter=adapter.identity if adapter else None,
        model=backend.info,
        model_digest=backend.digest(),
    )
    return Answerer(backend, setup, adapter)


def evaluate(
    experiment: Experiment, out: Path, track: Track = untracked, backend: Backend | None = None
) -> Report | None:
    """Returns the report, which is also written to `out`. Of several processes, only the first returns it."""
    processes = _SingleProcess() if backend else PartialState(cpu=not torch.cuda.is_available())
    is_main = processes.is_main_process
    folder = RunFolder(out, experiment.force)
    benchmark, items = experiment.dataset.read()
    folder.check_resumable()
    with folder.locked() if is_main else nullcontext():
        measures = prepare_measures(experiment.measuring, benchmark, items) if is_main else {}
        answerer = prepare(experiment, benchmark, items, backend)
        arms = experiment.arms(answerer.setup.settings, answerer.adapter)
        if is_main:
            _begin(folder, experiment, answerer, arms, items)
        processes.wait_for_everyone()
        waiting = _waiting(folder, split_into_batches(items, experiment.captions), arms)
        processes.wait_for_everyone()  # nobody writes until all have read, so all divide the same list
        share = waiting[processes.process_index :: processes.num_processes]
        backend = answerer.backend
        share = share if experiment.captions else _merged(share, backend.pictures_per_batch)
        with backend.filling_the_device():
            for batch, missing in (track if is_main else untracked)(share, "Batches"):
                opened, skipped = open_pictures(batch)
                pictures = picture_digests(item for item, _ in opened)
                line = JournalLine(rows=answerer.rows(opened, missing), skipped=skipped, pictures=pictures)
                append(folder.path, processes.process_index, line)
        processes.wait_for_everyone()
        processes.destroy_process_group()
        if not is_main:
            return None
        if experiment.cost:
            add_costs(folder, answerer, arms, items, track)
        return publish_measured(folder, benchmark, items, measures, track)


def _begin(
    folder: RunFolder, experiment: Experiment, answerer: Answerer, arms: list[Arm], items: Sequence[Item]
) -> None:
    detector = Path(detector_name()).name if Path(detector_name()).is_dir() else detector_name()
    trained_on = set(answerer.adapter.info.photos if answerer.adapter else ())
    run = Run(
        setup=answerer.setup,
        arms=arms,
        detector=detector if any(arm.about.detects for arm in arms) else None,
        seen_in_training=sum(Path(item.picture).stem in trained_on for item in items),
        fingerprints=fingerprints(arms, answerer.adapter),
        title=experiment.title,
        notes=tuple(experiment.notes),
    )
    sources = Sources(
        dataset=experiment.dataset.absolute(),
        model=str(Path(experiment.model).resolve()) if Path(experiment.model).is_dir() else experiment.model,
        adapter=experiment.adapter and experiment.adapter.resolve(),
    )
    run = folder.continued(run)
    check_pictures(folder.path, items)
    folder.begin(run, sources)


def _waiting(folder: RunFolder, work: list[list[Item]], arms: list[Arm]) -> list[Pending]:
    """Each batch's unanswered items and arms. A skipped item is tried again, as its file may be fixed now."""
    done = defaultdict(set)
    for line in read_journal(folder.path):
        for row in line.rows:
            done[row.arm].add(row.item)
    named = [(arm, done[arm.name]) for arm in arms]
    waiting = []
    for batch in work:
        missing = [(item, arm) for arm, answered in named for item in batch if item.id not in answered]
        if missing:
            waiting.append((list(dict.fromkeys(item for item, _ in missing)), unique(a for _, a in missing)))
    return waiting


def _merged(work: list[Pending], count: int) -> list[Pending]:
    """Joins neighbouring pictures that need the same arms into batches of up to `count` pictures."""
    return [
        ([item for items, _ in batch for item in items], arms)
        for arms, alike in itertools.groupby(work, key=lambda pending: pending[1])
        for batch in batched(list(alike), count)
    ]


def count_selections(experiment: Experiment, track: Track = untracked) -> tuple[dict[str, int], list[str]]:
    """Counts how often VSCoDe selects each view. Also returns warnings, such as on skipped questions."""
    benchmark, items = experiment.dataset.read()
    answerer = prepare(experiment, benchmark, items)
    name = "base-vscode" if experiment.captions else "vscode"
    first_token = {"sample": False, "max_new_tokens": 1, "beams": 1}  # enough to select a view
    arm = make_arm(name, answerer.setup.settings, first_token, experiment.captions)
    counts: Counter[str | None] = Counter()
    all_skipped: dict[str, str] = {}
    for batch in track(by_picture(items), "Pictures"):
        opened, skipped = open_pictures(batch)
        counts.update(row.selected for row in answerer.rows(opened, [arm]))
        all_skipped |= skipped
    if not counts:
        raise VlmcdError(f"No question could be asked. {next(iter(all_skipped.values()))}")
    notes = [f"{item} was not asked. {why}" for item, why in all_skipped.items()]
    notes.append(answerer.setup.model.caveat)
    return {view: counts[view] for view in answerer.setup.settings.views}, list(filter(None, notes))
