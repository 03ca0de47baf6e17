"""Digests of what affects a run's answers. Names are not enough, as a file's content can change."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from vlmcd.adapters.format import Adapter
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.runs.arms import Arm
from vlmcd.evaluate.runs.journal import read_journal
from vlmcd.files import json_digest
from vlmcd.grouping import grouped
from vlmcd.models.helpers.detector import detector_name
from vlmcd.models.helpers.matcher import matcher_name
from vlmcd.models.loading.digests import folder_digest


def fingerprints(arms: Sequence[Arm], adapter: Adapter | None) -> dict[str, str]:
    """Digests of the plug-ins, helper models and adapter. The keys name them in error messages."""
    found = {f"plug-in {name}": code for arm in arms for name, code in arm.plugins.items()}
    found |= {f"plug-in behind {arm.name}": json_digest(arm.plugins) for arm in arms if arm.plugins}
    if any(arm.about.detects for arm in arms):
        for tool, name in {"detector": detector_name(), "image-text matcher": matcher_name()}.items():
            found[tool] = folder_digest(Path(name)) if Path(name).is_dir() else name
    if adapter:  # it affects every arm, because all captions use its prompt and its length
        found["adapter"] = json_digest([adapter.digest, adapter.info.prompt, adapter.info.usual_tokens])
    if adapter and (steps := {arm.stage for arm in arms} - {None}):
        found |= {
            f"adapter at step {a.info.step}": a.digest for a in adapter.stages() if a.info.step in steps
        }
    return found


def picture_digests(items: Iterable[Item]) -> dict[str, str]:
    """The digest of each readable picture, under the id of the first item that shows it."""
    firsts = (same[0] for same in grouped(items, lambda item: item.picture).values())
    return {item.id: digest for item in firsts if (digest := item.picture_digest())}


def check_pictures(run: Path, items: Iterable[Item]) -> None:
    """Refuses pictures that have changed since the run saw them. A missing picture is allowed."""
    shown = {item: digest for line in read_journal(run) for item, digest in line.pictures.items()}
    for item in items:
        if item.id in shown and item.picture_digest() not in (None, shown[item.id]):
            raise VlmcdError(
                f"The run in {run} saw another picture as {Path(item.picture).name}: "
                "give it the same pictures, or change --out."
            )
