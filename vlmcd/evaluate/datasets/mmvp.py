"""MMVP (Tong et al., 2024): pairs of similar pictures, whose answers to one two-way question differ."""

import re
from dataclasses import replace
from pathlib import Path

from vlmcd.evaluate.datasets import custom, mmbench
from vlmcd.evaluate.datasets.files import read_table
from vlmcd.evaluate.datasets.pictures import locate
from vlmcd.evaluate.datasets.records import LABEL_NAMES, TableRow
from vlmcd.evaluate.datasets.truths import read_options, read_truths
from vlmcd.evaluate.items import Item, checked_items
from vlmcd.evaluate.metrics.scoring import Figures

_COLUMNS = {"index": (), "question": (), "answer": LABEL_NAMES}
_TABLES = ("Questions.csv", "MMVP.tsv")
_OPTION_LETTER = re.compile(r"\([a-z]\)")


def read(data: Path, images: Path | None = None) -> list[Item]:
    """Reads the authors' `Questions.csv` beside `MMVP Images/`, or VLMEvalKit's TSV."""
    file, rows = read_table(data, "MMVP", _TABLES, _COLUMNS)
    records = sorted(map(_with_usual_columns, rows), key=mmbench.row_index)
    indices = [mmbench.row_index(record) for record in records]
    for first in range(0, len(records), 2):
        if indices[first + 1 : first + 2] != [indices[first] + 1]:
            raise records[first].fault(f"MMVP's questions come in pairs, and {indices[first] + 1} is missing")
    options = [read_options(record) for record in records]
    truths = read_truths(records, options)
    pictures = locate(file, records, images, also_near=[file.parent / "MMVP Images"])
    items = []
    for n, record in enumerate(records):
        prompt = mmbench.with_options(record, options[n])
        item = Item(str(indices[n]), *pictures[n], prompt, record.category(), truths[n])
        items.append(replace(item, group=str(n // 2), options=options[n]))
    return checked_items(items, data)


def _with_usual_columns(record: TableRow) -> TableRow:
    """The authors' table names no picture, and has both options in one cell: "(a) Open (b) Closed"."""
    values = {"image": f"{mmbench.row_index(record)}.jpg", **record.values}
    if options := _OPTION_LETTER.split(record.optional("options"))[1:]:
        values["options"] = options
    return replace(record, values=values)


def metrics(counts: Figures) -> Figures:
    figures = custom.metrics(counts)
    return {"pair_accuracy": figures["group_accuracy"], "accuracy": figures["accuracy"]}
