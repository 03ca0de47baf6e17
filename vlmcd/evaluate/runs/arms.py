"""The arms of a run. An arm is one way of answering: a method or caption variant, with its settings."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from vlmcd.errors import VlmcdError
from vlmcd.methods.method import Description
from vlmcd.methods.plugins import plugins_used
from vlmcd.methods.table import METHODS, resolve
from vlmcd.methods.variants import Variant, find_variant
from vlmcd.settings import COMMON_SETTINGS, SAMPLING_SETTINGS, VIEWS, Settings, look_up

# These all use VSCoDe's seven views, so together they cost hardly more than VSCoDe alone.
DEFAULT_METHODS = ("vscode", "coreset", "random", "vcd", *VIEWS)
# Every run includes these, and compares the other arms with the first.
QUESTION_CONTROLS = ("plain", "cutoff")
CAPTION_CONTROLS = ("base",)

Changes = Mapping[str, Any]


class Arm(BaseModel):
    model_config = ConfigDict(frozen=True)

    method: str  # the name of a method or of a caption variant
    changes: dict[str, Any] = {}  # the settings that differ from the run's greedy settings
    stage: int | None = None  # the training step, if it uses an earlier stage of the adapter
    about: Description
    variant: Variant | None = None  # only for captions
    plugins: dict[str, str] = {}  # the fingerprint of each plug-in that affects its answers

    @property
    def title(self) -> str:
        return (self.variant or self.about).title

    @property
    def variation(self) -> str:
        """Its changes and its stage in words, such as "sampled, top_p=0.5". Empty if it has neither."""
        parts = ["sampled" if name == "sample" else setting_text(name, v) for name, v in self.changes.items()]
        return ", ".join(parts + ([] if self.stage is None else [f"step {self.stage}"]))

    @property
    def name(self) -> str:
        return f"{self.method} ({self.variation})" if self.variation else self.method

    @property
    def uses_adapter(self) -> bool:
        return self.variant is not None and self.variant.adapted

    @property
    def blocks_eos(self) -> bool:
        return self.variant is not None and self.variant.blocked

    @property
    def is_adapter_alone(self) -> bool:
        """Whether it uses the adapter and no decoding method on top of it."""
        return self.uses_adapter and self.about.is_plain

    def settings(self, base: Settings, seed: int) -> Settings:
        return base.changed(**{"sample": False, **self.changes, "seed": seed})

    def decoding_like(self, other: "Arm") -> "Arm":
        """A copy of this arm that takes over the other's general settings, such as sampling."""
        changes = {name: value for name, value in other.changes.items() if name in COMMON_SETTINGS}
        return self.model_copy(update={"changes": changes})


def setting_text(name: str, value: Any) -> str:
    """A setting as `--vary` takes it, such as views=flip+edge."""

    def spelled(part: Any) -> str:
        if isinstance(part, list | tuple):
            return "+".join(map(spelled, part))
        return part if isinstance(part, str) else str(part).lower()

    return f"{name}={spelled(value)}"


def make_arm(name: str, base: Settings, variation: Changes, captions: bool = False) -> Arm:
    """Builds an arm. Changes that cannot affect its text are dropped, so equal arms get the same name."""
    if "seed" in variation:
        raise VlmcdError("Seeds are pooled and not compared: list them with --seeds.")
    varied = base.changed(**variation)
    if not varied.sample and (unused := variation.keys() & SAMPLING_SETTINGS):
        raise VlmcdError(f"Varying {min(unused)} does nothing without sampling: add sample=true beside it.")
    variant = find_variant(name) if captions else None
    method = variant.method if variant else name
    usual = resolve(method, base)
    changed = resolve(method, varied)
    varied = varied.with_defaults(changed.settings)
    about = changed.describe(varied)
    used = about.settings_used(varied).keys() - ({"rule"} if changed.rule is usual.rule else set())
    greedy = base.changed(sample=False).with_defaults(changed.settings).model_dump(mode="json")
    values = varied.model_dump(mode="json")
    return Arm(
        method=name.strip().lower(),
        changes={key: value for key, value in values.items() if key in used and value != greedy[key]},
        about=about.model_copy(update={"title": usual.title}),  # the arm's name shows a changed rule
        variant=variant and variant.titled(usual),
        plugins=plugins_used(method, varied),
    )


def unique(arms: Iterable[Arm]) -> list[Arm]:
    return list({arm.name: arm for arm in arms}.values())


def _arms(names: Sequence[str], base: Settings, variations: Sequence[Changes], captions: bool) -> list[Arm]:
    """The greedy controls come first. Then each variation gets an arm for every control and every name."""
    controls = CAPTION_CONTROLS if captions else QUESTION_CONTROLS
    greedy = itertools.product([{"sample": False}], controls)
    varied = itertools.product([{}, *variations], [*controls, *names])
    return unique(make_arm(name, base, variation, captions) for variation, name in [*greedy, *varied])


def question_arms(methods: Sequence[str], base: Settings, variations: Sequence[Changes] = ()) -> list[Arm]:
    for method in methods:
        look_up("method", method, METHODS)
    return _arms(methods, base, variations, captions=False)


def caption_arms(
    variants: Sequence[str], base: Settings, variations: Sequence[Changes] = (), stages: Sequence[int] = ()
) -> list[Arm]:
    """The arms for captions. The adapter alone also gets one for each earlier training step in `stages`."""
    return [
        arm.model_copy(update={"stage": stage})
        for arm in _arms(variants, base, variations, captions=True)
        for stage in [*(stages if arm.is_adapter_alone else ()), None]
    ]
