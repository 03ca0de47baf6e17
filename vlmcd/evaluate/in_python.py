"""Turns the arguments of `Model.evaluate` into an experiment, and runs it."""

from collections.abc import Mapping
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
from vlmcd.evaluate.runs.experiment import Experiment
from vlmcd.models.running.backend import Backend
from vlmcd.settings import listed


def evaluate_loaded(backend: Backend, benchmark: str, data: Path, out: Path, **options: Any) -> Report:
    """Options that belong to neither the dataset, the measures nor the experiment are settings."""

    def take(*names: str) -> dict[str, Any]:
        return {name: options.pop(name) for name in names if name in options}

    limit = options["limit"]
    if limit is not None and not (isinstance(limit, int) and limit > 0):
        raise VlmcdError(f"The limit must be a whole number above 0, and not {limit!r}.")
    adapter, vary, seeds = (options.pop(name, None) for name in ("adapter", "vary", "seeds"))
    folder = adapter.folder if isinstance(adapter, Adapter) else adapter
    options["measures"] = listed(options["measures"])
    experiment = Experiment(
        Dataset(benchmark=benchmark, data=data, **take("images", "synonyms", "limit")),
        methods=listed(options.pop("methods")),
        variations=[vary] if isinstance(vary, Mapping) else vary,
        seeds=[seeds] if isinstance(seeds, int) else seeds,
        model=backend.info.id if backend.info.revision else backend.family.model.config.name_or_path,
        precision=backend.info.precision,
        adapter=None if folder is None else Path(folder),
        notes=listed(options.pop("notes", ())),
        measuring=MeasureSettings.checked(**take(*MeasureSettings.model_fields)),
        **take("stages", "pressure", "prompt", "style", "preset", "cost", "title", "force"),
        changes=options,
    )
    return cast(Report, runner.evaluate(experiment, out, partial(tqdm, leave=False), backend))
