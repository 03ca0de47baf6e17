"""Find and read a benchmark's files, with faults that name the file."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vlmcd.errors import VlmcdError
from vlmcd.files import read_text

_USUAL_PICTURE_FOLDERS = ("", "images", "val2014", "val2017", "train2014", "train2017")


@contextmanager
def json_document(path: Path, kind: str) -> Iterator[Any]:
    """A JSON file's value. If the block does not find what it looks up there, the file is not of `kind`."""
    try:
        yield json.loads(read_text(path))
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        detail = f"no entry {error}" if isinstance(error, KeyError) else error
        raise VlmcdError(f"{path.name} is not a {kind} file ({detail}).") from error


def visible_files(folder: Path, *patterns: str) -> list[Path]:
    found = {path for pattern in patterns for path in folder.glob(pattern)}
    return sorted(path for path in found if path.is_file() and not path.name.startswith("."))


def choose_file(data: Path, kind: str, *patterns: str) -> Path:
    """`data` itself, or the one file in that folder that matches; of several splits, the validation one."""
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


def picture_folder(file: Path, names: Collection[str], images: Path | None) -> Path:
    """Where the pictures that `file` names are: in `images` if given, or else in a usual place nearby."""
    places: Sequence[Path] = [images] if images else _usual_places(file.absolute().parent)
    for place in places:
        if any(os.path.isfile(place / name) for name in names):  # noqa: PTH113 (Path raises on a long name)
            return place
    if not names:
        raise VlmcdError(f"{file} holds no questions.")
    raise VlmcdError(
        f"None of the pictures that {file.name} names, such as {min(names)[:80]}, is in {places[0]}: "
        "give the folder that holds them."
    )


def _usual_places(folder: Path) -> list[Path]:
    roots = [folder, folder / "images", folder.parent, folder.parent / "images"]
    return [root / name for root in roots for name in _USUAL_PICTURE_FOLDERS]
