"""VSCoDe Coreset: keep only the views that a sample of questions selects often enough."""

import os
from collections.abc import Mapping
from pathlib import Path

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.files import json_document
from vlmcd.methods.views import RECIPES
from vlmcd.settings import Settings, look_up

TAU = 0.5

# The subsets of the paper's table 4, which were found with LLaVA-1.5.
PRESETS: dict[str, tuple[str, ...]] = {
    "mme": ("color", "flip", "crop", "edge"),
    "mmbench": ("color", "flip", "crop", "edge"),
    "vqav2": ("color", "flip", "crop", "edge", "noise"),
    "pope-coco": ("color", "flip", "crop", "edge", "noise"),
    "pope-aokvqa": ("color", "flip", "crop", "edge"),
    "pope-gqa": ("color", "flip", "crop", "edge"),
    "captioning": ("flip", "crop", "edge"),
}


def threshold(counts: Mapping[str, float], tau: float = TAU) -> float:
    """The minimum count for keeping a view: tau N / M, for N selections among M views."""
    return tau * sum(counts.values()) / len(counts)


def kept_views(counts: Mapping[str, float], tau: float = TAU) -> tuple[str, ...]:
    """The views that reach the threshold. `counts` names every candidate, even one never selected."""
    least = threshold(counts, tau)
    return tuple(view for view in Settings(views=tuple(counts)).views if counts[view] >= least)


def read_coreset(path: Path) -> tuple[str, ...]:
    """The views of a file that `vlmcd coreset` wrote."""
    with json_document(path, "coreset") as document:
        views = Settings.checked(coreset=document["coreset"]).coreset
    for view in views:
        look_up("coreset view", view, RECIPES)
    return views


def coreset_views(choice: str | os.PathLike[str]) -> tuple[str, ...]:
    """The views of a preset or of a file. It reads any path, so a server must not pass a visitor's text."""
    if isinstance(choice, str) and choice.strip().lower() in PRESETS:
        return PRESETS[choice.strip().lower()]
    if not Path(choice).is_file():
        raise VlmcdError(
            f"There is no coreset called {os.fspath(choice)!r}: give a file from `vlmcd coreset`, "
            f"or choose from {', '.join(PRESETS)}."
        )
    return read_coreset(Path(choice))
