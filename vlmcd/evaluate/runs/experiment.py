"""An experiment holds the options of one `vlmcd eval` command."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vlmcd.adapters.format import Adapter
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.dataset import Dataset
from vlmcd.evaluate.metrics.scoring import Benchmark
from vlmcd.evaluate.model_metrics.settings import MeasureSettings
from vlmcd.evaluate.runs.arms import DEFAULT_METHODS, Arm, Changes, caption_arms, question_arms
from vlmcd.methods.table import METHODS
from vlmcd.methods.variants import DEFAULT_VARIANTS, VARIANTS
from vlmcd.settings import ASK_PRESETS, CAPTION_PRESETS, DEFAULT_MODEL, Precision, Settings, look_up


@dataclass(frozen=True)
class Experiment:
    dataset: Dataset
    methods: Sequence[str] | None = None  # or caption variants; "all" stands for every one
    variations: Sequence[Changes] = ()
    seeds: Sequence[int] = ()  # if empty, the seed of the settings
    preset: str = "default"
    changes: dict[str, Any] = field(default_factory=dict)
    style: str | None = None  # by default the benchmark's
    model: str = DEFAULT_MODEL
    precision: Precision = "auto"
    adapter: Path | None = None  # by default the one that ships for the model
    stages: bool = False
    pressure: bool = False  # also challenge each right yes or no
    prompt: str | None = None
    cost: bool = True
    force: bool = False  # replace outputs that the user has edited
    title: str = ""
    notes: Sequence[str] = ()
    measuring: MeasureSettings = field(default_factory=MeasureSettings)

    @property
    def captions(self) -> bool:
        return self.dataset.captions

    def settings(self, benchmark: Benchmark) -> Settings:
        preset = look_up("preset", self.preset, CAPTION_PRESETS if self.captions else ASK_PRESETS)
        return preset.changed(**{"max_new_tokens": benchmark.max_new_tokens, **self.changes})

    def arms(self, settings: Settings, adapter: Adapter | None = None) -> list[Arm]:
        everything = list(self.methods or ()) == ["all"]
        if not self.captions:
            if self.adapter or self.stages or self.prompt is not None:
                raise VlmcdError("--adapter, --stages and --prompt are for benchmarks of captions only.")
            methods = list(METHODS) if everything else self.methods or DEFAULT_METHODS
            return question_arms(methods, settings, self.variations)
        offered = VARIANTS if everything else DEFAULT_VARIANTS
        usable = [name for name in offered if adapter or not VARIANTS[name].adapted]
        variants = usable if everything or not self.methods else list(self.methods)
        if not self.stages:
            return caption_arms(variants, settings, self.variations)
        steps = [stage.info.step for stage in adapter.stages()[:-1]] if adapter else []
        return caption_arms([*variants, "debiased"], settings, self.variations, steps)
