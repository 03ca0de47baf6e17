"""What has a say in a run's answers, by content: a name can come to stand for something else."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from vlmcd.adapters.format import Adapter
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.runs.arms import Arm
from vlmcd.evaluate.runs.journal import read_journal


def _digest(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def fingerprints(arms: Sequence[Arm], adapter: Adapter | None) -> dict[str, str]:
    """By what each is of, in words that follow "another". The model's is in the run's setup."""
    from vlmcd.models.helpers.detector import detector_name
    from vlmcd.models.helpers.matcher import matcher_name
    from vlmcd.models.loading.digests import folder_digest  # these import torch

    found = {f"plug-in {name}": code for arm in arms for name, code in arm.plugins.items()}
    found |= {f"plug-in behind {arm.name}": _digest(arm.plugins) for arm in arms if arm.plugins}
    if any(arm.about.detects for arm in arms):
        for tool, name in {"detector": detector_name(), "image-text matcher": matcher_name()}.items():
            found[tool] = folder_digest(Path(name)) if Path(name).is_dir() else name
    if adapter:  # its prompt and its captions' length are those of the base and blocked captions too
        found["adapter"] = _digest([adapter.digest, adapter.info.prompt, adapter.info.usual_tokens])
    if adapter and (steps := {arm.stage for arm in arms} - {None}):
        found |= {
            f"adapter at step {a.info.step}": a.digest for a in adapter.stages() if a.info.step in steps
        }
    return found


def first_changed(before: Mapping[str, str], now: Mapping[str, str]) -> str | None:
    return next((name for name, value in now.items() if before.get(name, value) != value), None)


def picture_digests(items: Iterable[Item]) -> dict[str, str]:
    """By the first item of each picture that is there."""
    firsts: dict[str, Item] = {}
    for item in items:
        firsts.setdefault(item.picture, item)
    return {item.id: digest for item in firsts.values() if (digest := item.picture_digest())}


def check_pictures(run: Path, items: Iterable[Item]) -> None:
    """Against the run's journal. A picture that has gone since leaves its answers true."""
    shown = {item: digest for line in read_journal(run) for item, digest in line.pictures.items()}
    for item in items:
        if item.id in shown and item.picture_digest() not in (None, shown[item.id]):
            raise VlmcdError(
                f"The run in {run} saw another picture as {Path(item.picture).name}: "
                "give it the same pictures, or change --out."
            )
