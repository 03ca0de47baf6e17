"""What `Model.evaluate` does with its arguments."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

from tqdm import tqdm

from vlmcd.adapters.format import Adapter
from vlmcd.errors import VlmcdError
from vlmcd.evaluate import runner
from vlmcd.evaluate.datasets.dataset import Dataset
from vlmcd.evaluate.model_metrics.settings import MeasureSettings
from vlmcd.evaluate.reports.report import Report
from vlmcd.evaluate.runs.arms import Changes
from vlmcd.evaluate.runs.experiment import Experiment
from vlmcd.model import AdapterChoice, Model
from vlmcd.settings import listed


def evaluate_loaded(
    model: Model,
    benchmark: str,
    data: Path,
    out: Path,
    *,
    methods: str | Sequence[str] | None,
    measures: str | Sequence[str],
    limit: int | None,
    vary: Changes | Sequence[Changes],
    seeds: int | Sequence[int],
    images: Path | None = None,
    synonyms: Path | None = None,
    adapter: AdapterChoice = None,
    stages: bool = False,
    prompt: str | None = None,
    style: str | None = None,
    preset: str = "default",
    cost: bool = True,
    title: str = "",
    notes: str | Sequence[str] = (),
    **settings: Any,
) -> Report:
    for_measures = {name: settings.pop(name) for name in MeasureSettings.model_fields if name in settings}
    if limit is not None and not (isinstance(limit, int) and limit > 0):
        raise VlmcdError(f"The limit must be a whole number above 0, and not {limit!r}.")
    folder = adapter.folder if isinstance(adapter, Adapter) else adapter
    experiment = Experiment(
        Dataset(benchmark=benchmark, data=data, images=images, synonyms=synonyms, limit=limit),
        methods=listed(methods),
        variations=[vary] if isinstance(vary, Mapping) else vary,
        seeds=[seeds] if isinstance(seeds, int) else seeds,
        preset=preset,
        changes=settings,
        style=style,
        model=model.info.id if model.info.revision else model.backend.family.model.config.name_or_path,
        precision=model.info.precision,
        adapter=None if folder is None else Path(folder),
        stages=stages,
        prompt=prompt,
        cost=cost,
        title=title,
        notes=[notes] if isinstance(notes, str) else notes,
        measuring=MeasureSettings.checked(measures=listed(measures), **for_measures),
    )
    return cast(Report, runner.evaluate(experiment, out, partial(tqdm, leave=False), model))
