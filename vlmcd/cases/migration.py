"""Brings a case of an earlier format up to date, as it is read."""

from typing import Any

from vlmcd.methods.table import METHODS
from vlmcd.methods.variants import VARIANTS
from vlmcd.settings import Settings

# Format 1's ICD had a shorter instruction, in another place.
_TITLES = {"icd": "ICD, before the question"}
_NOTES = {"confused": "Given “You are a confused object detector.” before the question."}


def format_1_method(name: str, settings: Settings) -> dict[str, Any]:
    about = METHODS[name].describe(settings)
    return about.model_dump() | {"title": _TITLES.get(name, about.title)}


def from_format_1(case: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named its method and variants. Format 2 describes them."""
    settings = Settings.model_validate(case["settings"])
    for name, caption in case.get("captions", {}).items():
        variant = VARIANTS[name]
        caption |= {"variant": variant.model_dump(), "about": format_1_method(variant.method, settings)}
    if case["kind"] != "ask":
        return case
    for view in case["views"]:
        view["note"] = _NOTES.get(view["name"], "")
    about, names = format_1_method(case["method"], settings), [view["name"] for view in case["views"][1:]]
    pool = next((getattr(settings, each) for each in ("views", "coreset") if each in about["reads"]), names)
    used = pool if about["chooses"] else [case["contrasted"]["steps"][0]["view"]]
    return case | {"about": about, "contrasts": [name for name in names if name in used]}
