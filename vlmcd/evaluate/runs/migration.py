"""Brings the JSON files of an earlier run up to date as they are read.

Nothing here reads today's tables of methods or benchmarks, so old runs still open after a rename.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vlmcd.cases.migration import FORMAT_1_VARIANTS, format_1_method, model_from_format_2
from vlmcd.evaluate.datasets.records import read_records
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.metrics.bootstrap import allows_interval

StoredRun = dict[str, Any]

# Format 1 read the tables of these benchmarks by other rules than today's.
FORMAT_1_TABLES = ("pope", "custom", "captions")


def _from_format_1(document: StoredRun) -> StoredRun:
    """Format 1 only named each arm's method, and gave intervals at any sample size."""
    results = document.get("results", [])
    for arm in [*document.get("arms", []), *(result["arm"] for result in results)]:
        variant = FORMAT_1_VARIANTS.get(arm["method"])
        method = variant.get("method", "plain") if variant else arm["method"]
        arm |= {"variant": variant, "about": format_1_method(method, document["setup"]["settings"])}
    for result in results:
        result["title"] = (result["arm"]["variant"] or result["arm"]["about"])["title"]
        for change in result.get("against", {}).values():
            _drop_unfounded_intervals(change, result, document)
    return document


def _drop_unfounded_intervals(change: StoredRun, result: StoredRun, report: StoredRun) -> None:
    """Format 1 did not count each category's pictures, so an upper bound on that count is used."""
    is_mme = report["setup"]["benchmark"] == "mme"
    per_picture = len(report["setup"]["seeds"]) * (2 if is_mme else 1)
    sizes = {
        name: min(report["pictures"], int(figures["answers"]) // per_picture)
        for name, figures in result["categories"].items()
    }
    parts = [(change["total"], list(sizes.values()) if is_mme else [report["pictures"]])]
    for intervals, own in parts + [(each, [sizes[name]]) for name, each in change["categories"].items()]:
        if not allows_interval(own):
            intervals |= {metric: (value, None, None) for metric, (value, *_) in intervals.items()}


def _from_format_2(document: StoredRun) -> StoredRun:
    if setup := document.get("setup"):
        setup["model"] = model_from_format_2(setup["model"])
    if "results" in document and setup and setup["benchmark"] == "pope":
        document["unparsable_rule"] = "as a yes, by POPE's own rule"
    return document


_MIGRATIONS = (_from_format_1, _from_format_2)
FORMAT_VERSION = len(_MIGRATIONS) + 1


def migrated(document: StoredRun, version: int) -> StoredRun:
    """Converts any JSON file of a run from format `version` to the current format."""
    for migrate in _MIGRATIONS[version - 1 :]:
        document = migrate(document)
    return document | {"format_version": FORMAT_VERSION}


def items_as_asked(rows: Path, items: Sequence[Item]) -> list[Item]:
    """The questions of a format-1 run, read back from its rows.csv. `items` supply their pictures."""
    pictures = {Path(item.picture).name: item for item in items} | {item.picture: item for item in items}
    columns = ("item", "picture", "category", "question", "truth")
    asked = {}
    for record in read_records(rows, dict.fromkeys(columns, ())):
        # A leading apostrophe was added to keep a spreadsheet from running the cell as a formula.
        key, picture, category, prompt, truth = (str(record.values[c]).removeprefix("'") for c in columns)
        if not (item := pictures.get(picture) or pictures.get(Path(picture).name)):
            raise record.fault(f"the run's questions no longer name {picture}")
        truths = tuple(truth.split(" | "))
        asked[key] = replace(item, id=key, options=(), prompt=prompt, category=category, truth=truths)
    return list(asked.values())
