"""Brings a run or a report of format 1 up to date, as it is read. Such a run opens, but is not resumed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vlmcd.cases.migration import format_1_method
from vlmcd.evaluate.datasets.records import read_records
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.metrics.bootstrap import bears_interval
from vlmcd.methods.table import METHODS
from vlmcd.settings import Settings


def from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """A run has arms, and a report has results."""
    for arm in document.get("arms", ()):
        _describe(arm, document)
    for result in document.get("results", ()):
        _describe(result["arm"], document)
        result["title"] = result["arm"].get("about", result)["title"]
        for change in result.get("against", {}).values():
            _drop_unfounded_intervals(change, result, document)
    return document


def items_as_asked(rows: Path, items: Sequence[Item]) -> list[Item]:
    """Format 1 read some tables otherwise, and its rows.csv says how. `items` give the pictures."""
    pictures = {Path(item.picture).name: item for item in items} | {item.picture: item for item in items}
    asked = {}
    for record in read_records(rows, dict.fromkeys(("item", "picture", "category", "question", "truth"), ())):
        key, picture, category, prompt, truth = (
            str(record.values[name]).removeprefix("'")  # which keeps a spreadsheet from running it
            for name in ("item", "picture", "category", "question", "truth")
        )
        if not (item := pictures.get(picture) or pictures.get(Path(picture).name)):
            raise record.fault(f"the run's questions no longer name {picture}")
        facts: dict[str, Any] = {"prompt": prompt, "category": category, "truth": tuple(truth.split(" | "))}
        asked[key] = replace(item, id=key, options=(), **facts)
    return list(asked.values())


def _describe(arm: dict[str, Any], document: dict[str, Any]) -> None:
    if arm["method"] in METHODS:  # and not a caption variant
        arm["about"] = format_1_method(arm["method"], Settings.model_validate(document["setup"]["settings"]))


def _drop_unfounded_intervals(change: dict[str, Any], result: dict[str, Any], report: dict[str, Any]) -> None:
    """Format 1 gave them at any size. It kept no count of each category's pictures, so these are bounds."""
    is_mme = report["setup"]["benchmark"] == "mme"
    per_picture = len(report["setup"]["seeds"]) * (2 if is_mme else 1)
    sizes = {
        name: min(report["pictures"], int(figures["answers"]) // per_picture)
        for name, figures in result["categories"].items()
    }
    parts = [(change["total"], list(sizes.values()) if is_mme else [report["pictures"]])]
    for intervals, own in parts + [(each, [sizes[name]]) for name, each in change["categories"].items()]:
        if not bears_interval(own):
            intervals |= {metric: (value, None, None) for metric, (value, *_) in intervals.items()}
