"""Arms: the ways of answering that a run compares. Each is a method, or a caption variant, with settings."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from vlmcd.errors import VlmcdError
from vlmcd.methods.table import METHODS
from vlmcd.methods.variants import VARIANTS
from vlmcd.settings import VIEWS, Settings, look_up

# These all use VSCoDe's seven views, so together they cost hardly more than it does alone.
DEFAULT_METHODS = ("vscode", "coreset", "random", "vcd", *VIEWS)
CONTROLS = ("plain", "cutoff")
_SAMPLING = {"temperature", "top_k", "top_p"}
_DECODING = {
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

    @property
    def variation(self) -> str:
        """Empty for greedy decoding with the run's own settings."""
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
        """The same way of choosing tokens, without the contrast."""
        kept = _DECODING | ({"beta"} if method == "cutoff" else set())
        return Arm(method=method, changes={name: v for name, v in self.changes.items() if name in kept})


def _spelled(value: Any) -> str:
    return "+".join(map(_spelled, value)) if isinstance(value, list) else str(value).lower()


def _has_effect(setting: str, method: str) -> bool:
    if setting in _DECODING:
        return True
    if method in CONTROLS:
        return (setting, method) == ("beta", "cutoff")
    only_for = {
        "distance": ("vscode", "vscode-e", "coreset"),
        "views": ("vscode", "vscode-e", "random"),
        "coreset": ("coreset",),
    }
    return method in only_for.get(setting, (method,))


def _arm(name: str, method: str, base: Settings, variation: Changes) -> Arm:
    """Leaves out the changes that would make no difference, so that equal arms get one name."""
    if "seed" in variation:
        raise VlmcdError("Seeds are pooled and not compared: list them with --seeds.")
    greedy = base.changed(sample=False).model_dump(mode="json")
    varied = base.changed(**variation).model_dump(mode="json")
    if not varied["sample"] and (idle := _SAMPLING & variation.keys()):
        raise VlmcdError(f"Varying {min(idle)} does nothing without sampling: add sample=true beside it.")
    changes = {
        key: value for key, value in varied.items() if value != greedy[key] and _has_effect(key, method)
    }
    return Arm(method=name, changes=changes)


def unique(arms: Iterable[Arm]) -> list[Arm]:
    return list({arm.name: arm for arm in arms}.values())


def question_arms(methods: Sequence[str], base: Settings, variations: Sequence[Changes] = ()) -> list[Arm]:
    """Each method under the run's settings and each variation, after plain greedy and the other controls."""
    for method in methods:
        look_up("method", method, METHODS)
    pairs = itertools.product([{}, *variations], [*CONTROLS, *(method.strip().lower() for method in methods)])
    arms = (_arm(method, method, base, variation) for variation, method in pairs)
    return unique([*(Arm(method=control) for control in CONTROLS), *arms])


def caption_arms(
    variants: Sequence[str], base: Settings, variations: Sequence[Changes] = (), stages: Sequence[int] = ()
) -> list[Arm]:
    """Likewise for caption variants, with the debiased one also at these earlier training steps."""
    arms = [Arm(method="base")]
    for variation, name in itertools.product([{}, *variations], ["base", *variants]):
        arm = _arm(name.strip().lower(), look_up("caption variant", name, VARIANTS).method, base, variation)
        if arm.method == "debiased":
            arms += [arm.model_copy(update={"stage": step}) for step in stages]
        arms.append(arm)
    return unique(arms)
