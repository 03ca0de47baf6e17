"""Arms: the ways of answering that a run compares. Each is a method, or a caption variant, with settings."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from vlmcd.errors import VlmcdError
from vlmcd.methods.method import Description
from vlmcd.methods.plugins import plugins_used
from vlmcd.methods.table import METHODS, resolve
from vlmcd.methods.variants import BASES, VARIANTS, Variant, find_variant
from vlmcd.settings import VIEWS, Settings, look_up

# These all use VSCoDe's seven views, so together they cost hardly more than it does alone.
DEFAULT_METHODS = ("vscode", "coreset", "random", "vcd", *VIEWS)
CONTROLS = ("plain", "cutoff")
_SAMPLING = {"temperature", "top_k", "top_p"}
_READ_BY_ALL = {
    "sample",
    *_SAMPLING,
    "tiling",
    "max_new_tokens",
    "no_repeat_ngram",
    "repetition_penalty",
    "beams",
}

Changes = Mapping[str, Any]


class Arm(BaseModel):
    model_config = ConfigDict(frozen=True)

    method: str  # or a caption variant
    changes: dict[str, Any] = {}  # to the run's settings with sampling off
    stage: int | None = None  # the training step, for an earlier stage of the adapter
    about: Description
    variant: Variant | None = None  # for captions
    plugins: dict[str, str] = {}  # the fingerprint of each that has a say in its answers

    @model_validator(mode="before")
    @classmethod
    def _described(cls, fields: Any) -> Any:
        """One of our own needs only its name."""
        if not isinstance(fields, dict) or "about" in fields:
            return fields
        variant = VARIANTS.get(fields.get("method", ""))
        method = METHODS.get(variant.method if variant else fields.get("method", ""))
        return fields | {"variant": variant, "about": method and method.describe(Settings())}

    @property
    def title(self) -> str:
        return (self.variant or self.about).title

    @property
    def variation(self) -> str:
        """Empty for the run's own settings without sampling."""
        parts = [
            "sampled" if name == "sample" else f"{name}={_spelled(value)}"
            for name, value in self.changes.items()
        ]
        return ", ".join(parts + ([] if self.stage is None else [f"step {self.stage}"]))

    @property
    def name(self) -> str:
        return f"{self.method} ({self.variation})" if self.variation else self.method

    def settings(self, base: Settings, seed: int) -> Settings:
        return base.changed(**{"sample": False, **self.changes, "seed": seed})

    def control(self, method: str) -> "Arm":
        """The same way of choosing tokens, with that method or variant of ours instead."""
        reads = {*_READ_BY_ALL, *Arm.model_validate({"method": method}).about.reads}
        changes = {name: value for name, value in self.changes.items() if name in reads}
        return Arm.model_validate({"method": method, "changes": changes})


def _spelled(value: Any) -> str:
    return "+".join(map(_spelled, value)) if isinstance(value, list) else str(value).lower()


def make_arm(name: str, base: Settings, variation: Changes, variant: Variant | None = None) -> Arm:
    """Leaves out the changes that would make no difference, so that equal arms get one name."""
    if "seed" in variation:
        raise VlmcdError("Seeds are pooled and not compared: list them with --seeds.")
    method, varied = variant.method if variant else name, base.changed(**variation)
    if not varied.sample and (idle := _SAMPLING & variation.keys()):
        raise VlmcdError(f"Varying {min(idle)} does nothing without sampling: add sample=true beside it.")
    usual, changed = resolve(method, base), resolve(method, varied)
    about = changed.describe(varied)
    reads = {*_READ_BY_ALL, *about.reads} - ({"rule"} if changed.rule is usual.rule else set())
    greedy = base.changed(sample=False).model_dump(mode="json")
    changes = {
        key: v for key, v in varied.model_dump(mode="json").items() if v != greedy[key] and key in reads
    }
    return Arm(
        method=name,
        changes=changes,
        about=about.model_copy(update={"title": usual.title}),  # its variation says the rest
        variant=variant and variant.titled(usual),
        plugins=plugins_used(method, varied),
    )


def unique(arms: Iterable[Arm]) -> list[Arm]:
    return list({arm.name: arm for arm in arms}.values())


def question_arms(methods: Sequence[str], base: Settings, variations: Sequence[Changes] = ()) -> list[Arm]:
    """Each method under the run's settings and each variation, after plain greedy and the other controls."""
    for method in methods:
        look_up("method", method, METHODS)
    pairs = itertools.product([{}, *variations], [*CONTROLS, *(method.strip().lower() for method in methods)])
    arms = (make_arm(method, base, variation) for variation, method in pairs)
    return unique([*(make_arm(control, base, {"sample": False}) for control in CONTROLS), *arms])


def caption_arms(
    variants: Sequence[str], base: Settings, variations: Sequence[Changes] = (), stages: Sequence[int] = ()
) -> list[Arm]:
    """Likewise for caption variants, with the debiased one also at these earlier training steps."""
    arms = [make_arm("base", base, {"sample": False}, BASES["base"])]
    for variation, name in itertools.product([{}, *variations], ["base", *variants]):
        arm = make_arm(name.strip().lower(), base, variation, find_variant(name))
        if arm.variant == BASES["debiased"]:
            arms += [arm.model_copy(update={"stage": step}) for step in stages]
        arms.append(arm)
    return unique(arms)
