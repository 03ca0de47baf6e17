"""Brings the JSON of a case in an earlier format up to date, one format at a time, as it is read.

This file imports nothing from vlmcd. earlier_formats.json records what each format's methods and variants
were, and is never updated, so that old files still open after a method or a setting is renamed.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_EARLIER: dict[str, Json] = json.loads(Path(__file__).with_name("earlier_formats.json").read_text("utf-8"))
FORMAT_1_VARIANTS = _EARLIER["format_1_variants"]
_VIEW_SETTINGS = _EARLIER["format_1_view_settings"]
_CAUSES = _EARLIER["format_2_causes"]
_ACTIONS = _EARLIER["format_2_actions_by_formula"]


def format_1_method(name: str, settings: Json | Iterable[tuple[str, Any]]) -> Json:
    """The description that format 2 would have stored for this method with these settings."""
    method = _EARLIER["format_1_methods"][name]
    values = dict(settings)
    views = _view_pool(method, values)
    reads = method["reads"] + [_VIEW_SETTINGS[view] for view in views if view in _VIEW_SETTINGS]
    return method | {
        "reads": sorted(set(reads)),
        "formula": method["formula"].format(alpha=values["alpha"], lifted=1 + values["alpha"]),
        "detects": name == "crg" and not values["boxes"],
    }


def _view_pool(method: Json, settings: Json) -> list[str]:
    """The views that the settings give this method to choose from, if it reads such a setting."""
    return [view for pool in ("views", "coreset") if pool in method["reads"] for view in settings[pool]]


def _from_format_1(case: Json) -> Json:
    """Format 1 only named its method and caption variants. Format 2 describes them."""
    settings = case["settings"]
    for name, caption in case.get("captions", {}).items():
        variant = FORMAT_1_VARIANTS[name]
        caption |= {"variant": variant, "about": format_1_method(variant.get("method", "plain"), settings)}
    if case["kind"] != "ask":
        return case
    for view in case["views"]:
        view["note"] = _EARLIER["format_1_view_notes"].get(view["name"], "")
    about = format_1_method(case["method"], settings)
    shown = [view["name"] for view in case["views"][1:]]
    if about.get("chooses"):
        used = _view_pool(about, settings) or shown
    else:
        used = [case["contrasted"]["steps"][0]["view"]]
    return case | {"about": about, "contrasts": [name for name in shown if name in used]}


def model_from_format_2(model: Json) -> Json:
    """Before format 3, only the words of `arithmetic` told whether a model was approximate."""
    arithmetic = model["arithmetic"]
    return model | {
        "approximate": any(word in arithmetic for word in ("int8", "NF4", "quantised")),
        # In format 1, precision auto chose the int8 encoder, which it no longer does.
        "exact_at_auto": model["precision"] != "auto" or "encoder" in arithmetic,
    }


def _from_format_2(case: Json) -> Json:
    """Format 2 did not say which steps were a forced opening, so they are counted by their characters."""
    for text in case["captions"].values() if "captions" in case else (case["plain"], case["contrasted"]):
        left = len("".join(case["settings"].get("opening", "").split()))
        for step in text["steps"]:
            step["forced"] = left > 0
            left -= len("".join(step["text"].replace("\u200b", "").split()))
    if case["kind"] == "ask":  # format 3 stores how the method words its verdict
        about = case["about"]
        is_single = about.get("single_view") or case["contrasts"] == ["own"]
        about["cause"] = _CAUSES.get("single" if is_single else case["method"], _CAUSES["other"])
        actions = (action for start, action in _ACTIONS.items() if about["formula"].startswith(start))
        about["action"] = next(actions, "the rule")
    return case | {"model": model_from_format_2(case["model"])}


_MIGRATIONS = (_from_format_1, _from_format_2)
FORMAT_VERSION = len(_MIGRATIONS) + 1


def migrated(case: Json, version: int) -> Json:
    """A case of this format version, in the current format."""
    for migrate in _MIGRATIONS[version - 1 :]:
        case = migrate(case)
    return case
