"""Brings the JSON of a case in an earlier format up to date, one format at a time, as it is read.

This file imports nothing from vlmcd. It keeps its own copy of what each format meant, so that old files still
open after a method or a setting is renamed.
"""

from collections.abc import Iterable
from typing import Any

Json = dict[str, Any]

_VIEWS = ("color", "flip", "crop", "erase", "sharp", "edge", "noise")
_VIEW_SETTINGS = {"crop": "crop_side", "erase": "erase_side", "sharp": "sharpness", "noise": "noise_step"}
_PROBABILITY = "Final = {lifted:g} × original − {alpha:g} × selected, cut off and renormalised."
_LOGIT = "Final logits = {lifted:g} × original − {alpha:g} × selected."


def _method(title: str, summary: str, reads: str = "", formula: str = "", **others: Any) -> Json:
    described = {"title": title, "summary": summary, "reads": reads.split(), "formula": formula}
    return described | {"contrasts": bool(formula)} | others


# Format 1's methods: title, summary, the settings that it reads, and its formula.
FORMAT_1_METHODS = {
    "plain": _method("Plain", "The model as it comes."),
    "cutoff": _method(
        "Cutoff only",
        "A control: it drops unlikely tokens as the contrastive methods do, with no contrast.",
        "beta",
    ),
    "vscode": _method(
        "VSCoDe",
        "Subtracts the altered copy of the picture that moves the first token most.",
        "alpha beta distance rule views",
        _PROBABILITY,
        chooses=True,
    ),
    "vscode-e": _method(
        "VSCoDe-E",
        "VSCoDe, selecting again at every token.",
        "alpha beta distance rule views",
        _PROBABILITY,
        chooses=True,
    ),
    "coreset": _method(
        "VSCoDe Coreset",
        "VSCoDe with only the views that it selects often.",
        "alpha beta coreset distance rule",
        _PROBABILITY,
        chooses=True,
    ),
    "random": _method(
        "Random CD",
        "Subtracts one of VSCoDe's views, drawn at random.",
        "alpha beta rule views",
        _PROBABILITY,
    ),
    **{
        view: _method(
            f"Single view: {view}",
            "Always subtracts this one altered copy of the picture.",
            f"alpha beta rule {_VIEW_SETTINGS.get(view, '')}",
            _PROBABILITY,
            single_view=True,
        )
        for view in _VIEWS
    },
    "vcd": _method(
        "VCD", "Subtracts the logits of a noisy copy of the picture.", "alpha beta noise_step rule", _LOGIT
    ),
    "icd": _method(
        "ICD, before the question",  # later formats put a longer instruction in another place
        "Subtracts the logits of the same model, told to be a confused detector.",
        "alpha beta rule",
        _LOGIT,
    ),
    "crg": _method(
        "CRG",
        "Subtracts the logits of the picture with the asked-about objects blacked out.",
        "alpha boxes rule",
        _LOGIT,
        caveat="Its default detector was trained on COCO, so on COCO's photos it brings in knowledge that "
        "other methods lack.",
    ),
    "zoom": _method(
        "Zoom",
        "This project's own method, and not the papers': enlarged corners add evidence for a yes.",
        "rule",
        "Final log-odds of yes = (original + selected − blank) / 2.",
        caveat="Its rule was chosen on 50 of our 100 POPE photos. It takes only English questions about "
        "whether something is there.",
        evidence="yes",
        chooses=True,
    ),
}
FORMAT_1_VARIANTS: dict[str, Json] = {
    "base": {"title": "Base"},
    "blocked": {"title": "EOS blocked", "blocked": True},
    "debiased": {"title": "Debiased", "adapted": True},
    "base-vscode": {"title": "Base + VSCoDe", "method": "vscode"},
    "debiased-vscode": {"title": "Debiased + VSCoDe", "adapted": True, "method": "vscode"},
    "detail": {"title": "Asked for detail", "asks_for_detail": True},
}
_CAUSES = {
    **dict.fromkeys(
        ("vscode", "vscode-e", "coreset"), "Of the altered pictures, “{view}” sways the model most"
    ),
    "random": "The altered picture “{view}” was drawn at random",
    "single": "The model also saw the altered picture “{view}”",
    "vcd": "The model also saw a noisy copy of the picture",
    "crg": "The model also saw the picture with objects blacked out",
    "icd": "The model also answered after being told to be confused",
    "m3id": "The model also answered with no picture",
    "zoom": "Of the enlarged corners, the {view} one says yes most ({yes})",
    "focus": "The model also saw an enlarged part of the picture",
    "other": "The method used the view “{view}”",
}
# By how the rule's formula begins.
_ACTIONS = {
    **dict.fromkeys(("Final = ", "Final logits = "), "subtracting it"),
    **dict.fromkeys(("Final log-odds of yes", "Log-odds of yes"), "adding its evidence"),
}
_FORMAT_1_VIEW_NOTES = {"confused": "Given “You are a confused object detector.” before the question."}


def format_1_method(name: str, settings: Json | Iterable[tuple[str, Any]]) -> Json:
    """The description that format 2 would have stored for this method with these settings."""
    method, values = FORMAT_1_METHODS[name], dict(settings)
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
        view["note"] = _FORMAT_1_VIEW_NOTES.get(view["name"], "")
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
    texts = [case["plain"], case["contrasted"]] if case["kind"] == "ask" else case["captions"].values()
    for text in texts:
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
