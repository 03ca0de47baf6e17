"""Finds and opens a benchmark's files. Every error message names the file."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.records import Columns, TableRow, read_records
from vlmcd.files import read_text
from vlmcd.images import is_hidden

_SHARD = re.compile(r"(.*)-\d{5}-of-(\d{5})(-\w+)?")


@contextmanager
def json_document(path: Path, kind: str) -> Iterator[Any]:
    """Parses a JSON file. A failed lookup inside the block is reported as a file of the wrong kind."""
    try:
        yield json.loads(read_text(path))
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        detail = f"no entry {error}" if isinstance(error, KeyError) else error
        raise VlmcdError(f"{path.name} is not a {kind} file ({detail}).") from error


def visible_files(folder: Path, *patterns: str) -> list[Path]:
    found = {path for pattern in patterns for path in folder.glob(pattern)}
    shown = (path for path in found if not is_hidden(path.relative_to(folder)))
    return sorted(p for p in shown if p.is_file() and not p.name.startswith("~$"))  # Excel's lock files


def choose_file(data: Path, kind: str, *patterns: str) -> Path:
    """Returns `data` if it is a file, or else the folder's matching file. A validation split is preferred."""
    if not data.is_dir():
        return data
    found = visible_files(data, *patterns)
    found = [path for path in found if "val" in path.stem or "dev" in path.stem.lower()] or found
    if not found:
        raise VlmcdError(f"{data} has no {kind} file ({' or '.join(patterns)}).")
    if len(found) > 1:
        names = ", ".join(path.name for path in found)
        raise VlmcdError(f"{data} has several {kind} files ({names}): give the one to use.")
    return found[0]


def hub_shards(data: Path) -> list[Path]:
    """The Parquet files of the split that has answers, if `data` is a folder from the Hugging Face Hub."""
    splits = defaultdict(list)
    for file in visible_files(data, "*.parquet", "*/*.parquet") if data.is_dir() else ():
        if shard := _SHARD.fullmatch(file.stem):
            splits[file.parent.name, shard[1], int(shard[2])].append(file)
    keys = list(splits)
    keys = [key for key in keys if key[0] in ("data", "en")] or keys  # the default among configurations
    keys = [key for key in keys if key[1] in ("val", "validation", "dev")] or keys
    names = sorted(f"{folder}/{split}" for folder, split, _ in keys)
    if len(keys) > 1 and not all(key[1] in ("random", "popular", "adversarial") for key in keys):
        raise VlmcdError(f"{data} has several splits ({', '.join(names)}): give a folder with only one.")
    for key in keys:
        if len(splits[key]) != key[2]:
            raise VlmcdError(f"{data} has {len(splits[key])} of the {key[2]} files of its split {key[1]}.")
    return [file for key in keys for file in splits[key]]


def read_table(
    data: Path, kind: str, patterns: Sequence[str], required: Columns, optional: Columns | None = None
) -> tuple[Path, list[TableRow]]:
    """A table's file and rows. `data` is the file, a folder with one such file, or a folder from the Hub."""
    files = hub_shards(data) or [choose_file(data, kind, *patterns)]
    return files[0], [record for file in files for record in read_records(file, required, optional)]
