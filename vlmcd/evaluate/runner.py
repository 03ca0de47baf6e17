"""Runs a benchmark into a folder: resumes what is there, and shards over `accelerate launch`'s processes."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import torch
from accelerate import PartialState

import vlmcd
from vlmcd.adapters.format import Adapter
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.dataset import by_picture, digest
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.metrics.scoring import Benchmark
from vlmcd.evaluate.reports.report import Report
from vlmcd.evaluate.rescoring import prepare_measures, publish_measured
from vlmcd.evaluate.runs import cost
from vlmcd.evaluate.runs.arms import Arm, unique
from vlmcd.evaluate.runs.experiment import Experiment
from vlmcd.evaluate.runs.fingerprints import check_pictures, fingerprints, picture_digests
from vlmcd.evaluate.runs.folder import Run, RunFolder, Setup, Sources
from vlmcd.evaluate.runs.generation import Answerer, open_unit, units
from vlmcd.evaluate.runs.journal import JournalLine, append, read_journal
from vlmcd.evaluate.tracking import Track, untracked
from vlmcd.model import Model
from vlmcd.models.helpers.detector import detector_name
from vlmcd.settings import STYLE_SUFFIXES, look_up


class _Alone:
    """Stands in for accelerate's state, which is global, in a program that is not ours."""

    is_main_process, process_index, num_processes = True, 0, 1

    def wait_for_everyone(self) -> None: ...

    def destroy_process_group(self) -> None: ...


def prepare(
    experiment: Experiment, benchmark: Benchmark, items: Sequence[Item], model: Model | None = None
) -> Answerer:
    """Checks the experiment, and only then loads its model, unless that is given."""
    settings = experiment.settings(benchmark)
    seeds = tuple(sorted({settings.changed(seed=seed).seed for seed in experiment.seeds or [settings.seed]}))
    style = look_up(
        "answer style", experiment.style or benchmark.style, {name: name for name in STYLE_SUFFIXES}
    )
    experiment.arms(settings)
    adapter = Adapter.open(experiment.adapter) if experiment.adapter else None
    model = model or vlmcd.load(experiment.model, experiment.precision)
    adapter = (adapter or model.adapter) if experiment.captions else None
    setup = Setup(
        benchmark=experiment.dataset.name,
        limit=experiment.dataset.limit,
        questions=digest(items),
        settings=settings,
        seeds=seeds,
        style=None if experiment.captions else style,
        prompt=benchmark.prompt if experiment.prompt is None else experiment.prompt,
        adapter=adapter.identity if adapter else None,
        model=model.info,
        model_digest=model.backend.digest(),
    )
    return Answerer(model, setup, adapter)


def evaluate(
    experiment: Experiment, out: Path, track: Track = untracked, model: Model | None = None
) -> Report | None:
    """The report, which is also written to `out`. Of several processes, only the first gets it."""
    processes = _Alone() if model else PartialState(cpu=not torch.cuda.is_available())
    first, folder = processes.is_main_process, RunFolder(out)
    benchmark, items = experiment.dataset.read()
    with folder.locked() if first else nullcontext():
        folder.check_resumable()
        measures = prepare_measures(experiment.measuring, benchmark, items) if first else {}
        answerer = prepare(experiment, benchmark, items, model)
        arms = experiment.arms(answerer.setup.settings, answerer.adapter)
        if first:
            _begin(folder, experiment, answerer, arms, items)
        processes.wait_for_everyone()
        waiting = _waiting(folder, units(items, experiment.captions), arms)
        processes.wait_for_everyone()  # nobody writes until all have read, so all divide the same list
        own = waiting[processes.process_index :: processes.num_processes]
        backend = answerer.model.backend
        own = own if experiment.captions else _merged(own, backend.pictures_per_batch)
        with backend.filling_the_device():
            for unit, missing in (track if first else untracked)(own, "Batches"):
                opened, skipped = open_unit(unit)
                pictures = picture_digests(item for item, _ in opened)
                line = JournalLine(rows=answerer.rows(opened, missing), skipped=skipped, pictures=pictures)
                append(folder.path, processes.process_index, line)
        processes.wait_for_everyone()
        processes.destroy_process_group()
        if not first:
            return None
        if experiment.cost:
            _add_costs(folder, answerer, arms, items, track)
        return publish_measured(folder, benchmark, items, measures, track)


def _begin(
    folder: RunFolder, experiment: Experiment, answerer: Answerer, arms: list[Arm], items: Sequence[Item]
) -> None:
    detects = any(arm.about.detects for arm in arms)
    trained_on = set(answerer.adapter.info.photos if answerer.adapter else ())
    run = Run(
        setup=answerer.setup,
        arms=arms,
        detector=_without_path(detector_name()) if detects else None,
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


def _without_path(name: str) -> str:
    return Path(name).name if Path(name).is_dir() else name


def _waiting(
    folder: RunFolder, work: list[list[Item]], arms: list[Arm]
) -> list[tuple[list[Item], list[Arm]]]:
    """What is still to do. An item that was skipped is tried again, as its picture may have been mended."""
    done = defaultdict(set)
    for line in read_journal(folder.path):
        for row in line.rows:
            done[row.arm].add(row.item)
    named = [(arm, done[arm.name]) for arm in arms]
    waiting = []
    for unit in work:
        missing = [(item, arm) for arm, answered in named for item in unit if item.id not in answered]
        if missing:
            waiting.append((list(dict.fromkeys(item for item, _ in missing)), unique(a for _, a in missing)))
    return waiting


def _merged(work: list[tuple[list[Item], list[Arm]]], count: int) -> list[tuple[list[Item], list[Arm]]]:
    """Up to this many pictures at once, of those that lack the same arms."""
    merged = []
    for arms, alike in itertools.groupby(work, key=lambda unit: unit[1]):
        pictures = [items for items, _ in alike]
        merged += [
            ([*itertools.chain(*pictures[n : n + count])], arms) for n in range(0, len(pictures), count)
        ]
    return merged


def _add_costs(
    folder: RunFolder, answerer: Answerer, arms: list[Arm], items: Sequence[Item], track: Track
) -> None:
    run = folder.run()
    methods: dict[str, Arm] = {}
    for arm in (arm for arm in arms if arm.method not in run.costs):
        methods.setdefault(arm.method, arm)
    readable = (pair for unit in by_picture(items) for pair in open_unit(unit[:1])[0])
    sample = list(itertools.islice(readable, cost.QUESTIONS))
    if not methods or not sample:
        return
    cost.probe(answerer, sample[:1], arms[0])  # the first call of a model is slower than the rest
    for method in track(list(methods), "Time and memory"):
        alone = methods[method].model_copy(update={"changes": {}, "stage": None})
        costs = run.costs | {method: cost.probe(answerer, sample, alone)}
        run = run.model_copy(update={"costs": costs})
        folder.save(run)


def count_selections(experiment: Experiment, track: Track = untracked) -> tuple[dict[str, int], list[str]]:
    """How often VSCoDe selects each view, and what the user must know of that count."""
    benchmark, items = experiment.dataset.read()
    answerer = prepare(experiment, benchmark, items)
    # The selection is made at the first token, so no more is written.
    name, first_token = "base-vscode" if experiment.captions else "vscode", {"max_new_tokens": 1, "beams": 1}
    arm = Arm.model_validate({"method": name, "changes": first_token})
    counts: Counter[str | None] = Counter()
    all_skipped: dict[str, str] = {}
    for unit in track(by_picture(items), "Pictures"):
        opened, skipped = open_unit(unit)
        counts.update(row.selected for row in answerer.rows(opened, [arm]))
        all_skipped |= skipped
    if not counts:
        raise VlmcdError(f"No question could be asked. {next(iter(all_skipped.values()))}")
    notes = [
        *(f"{item} was not asked. {why}" for item, why in all_skipped.items()),
        answerer.setup.model.caveat,
    ]
    return {view: counts[view] for view in answerer.setup.settings.views}, list(filter(None, notes))
