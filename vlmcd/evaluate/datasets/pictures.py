"""Finds the picture of each row: in the table itself, or in a folder."""

import base64
import functools
import hashlib
import itertools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.records import TableRow
from vlmcd.evaluate.items import StoredPicture
from vlmcd.images import SUFFIXES

Located = tuple[str, Path | StoredPicture]  # an item's `picture` and `source`

_USUAL_FOLDERS = (
    *("", "images", "val2014", "val2017", "train2014", "train2017"),
    *("coco/val2014", "gqa/images"),
)
_DATA_URL = re.compile(r"data:image/[\w.+-]+;base64,")
_BASE64_PICTURE = re.compile(r"(/9j/|iVBORw0KGgo|R0lGOD|UklGR|Qk|SUkq|TU0A)[A-Za-z0-9+/\s]{40}[^.]*")
_COCO_NAME = re.compile(r"(?:coco_[a-z]+\d{4}_)?(\d{12})")


class NoPictures(VlmcdError):
    """None of the pictures that a table names could be found."""


def locate(
    file: Path, records: Sequence[TableRow], images: Path | None, also_near: Sequence[Path] = ()
) -> list[Located]:
    """Finds each record's `image`. A missing file still gets a path, so that the run can report it."""
    held = embedded(records)
    names = [None if picture else record.picture() for record, picture in zip(records, held, strict=True)]
    files = find_files(file, set(filter(None, names)), images, also_near) if any(names) else {}
    return [
        (picture.digest, picture) if picture else files[str(name)]
        for picture, name in zip(held, names, strict=True)
    ]


def embedded(records: Sequence[TableRow]) -> list[StoredPicture | None]:
    """The pictures stored in the table. VLMEvalKit stores each once, and other rows give its `index`."""
    decode = functools.cache(from_base64)
    own = [
        decode(cell) if isinstance(cell, str) and _is_picture(cell) else cell
        for cell in (record.values["image"] for record in records)
    ]
    rows = list(zip(records, own, strict=True))
    by_index = {
        r.optional("index").removesuffix(".0"): cell for r, cell in rows if isinstance(cell, StoredPicture)
    }
    return [
        cell if isinstance(cell, StoredPicture) else by_index.get(record.text("image").removesuffix(".0"))
        for record, cell in rows
    ]


def _is_picture(cell: str) -> bool:
    return bool(_DATA_URL.match(cell) or _BASE64_PICTURE.fullmatch(cell[:300]))


def from_base64(text: str) -> StoredPicture:
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return StoredPicture(digest, lambda: base64.b64decode(_DATA_URL.sub("", text, count=1)))


def find_files(
    file: Path, names: Collection[str], images: Path | None, also_near: Sequence[Path] = ()
) -> Mapping[str, tuple[str, Path]]:
    """Maps each name to a key and a file. A path from another machine is matched by its last parts."""
    folder, shorten = find_folder(file, names, images, also_near)
    find = _similar_finder()
    return _keyed(file, folder, {name: _find_in(folder, name, find, shorten) for name in sorted(names)})


def find_folder(
    file: Path, names: Collection[str], images: Path | None, also_near: Sequence[Path] = ()
) -> tuple[Path, bool]:
    """Returns the pictures' folder, and whether leading folders must be dropped from their names."""
    if not names:
        raise VlmcdError(f"{file} holds no questions.")
    own = file.absolute().parent
    roots = [images] if images else [own, own / "images", own.parent, own.parent / "images", *also_near]
    places = [place for root in roots for name in _USUAL_FOLDERS if (place := root / name).is_dir()]
    similar = _similar_finder()
    # Shortening names is a last resort, because it could match a missing a/1.jpg with some other 1.jpg.
    relative = [name for name in names if not _is_absolute(name)] or names
    tries: list[tuple[Callable[[Path], Path | None], Collection[str], bool]] = [
        (_find_exact, relative, False),
        (similar, relative, False),
        (similar, relative, True),
        (similar, names, False),
    ]
    for (find, sought, shorten), place in itertools.product(tries, places):
        if any(_find_in(place, name, find, shorten) for name in sought):
            return place, shorten
    raise NoPictures(
        f"None of the pictures that {file.name} names, such as {min(names)[:80]}, is in {roots[0]}: "
        "give the folder that holds them with --images."
    )


def _find_exact(path: Path) -> Path | None:
    return path if os.path.isfile(path) else None  # noqa: PTH113 (Path raises on a long name)


def _similar_finder() -> Callable[[Path], Path | None]:
    """Returns a function that finds a file even under another case or suffix, or by its COCO number."""
    listing = functools.cache(_listing)

    def find(path: Path) -> Path | None:
        if _find_exact(path):
            return path
        matches = listing(path.parent).get(_folded(path.name), [])
        return matches[0] if len(matches) == 1 else None

    return find


def _is_absolute(name: str) -> bool:
    return bool(name.startswith(("/", "~/")) or PureWindowsPath(name).drive or "://" in name)


def _find_in(place: Path, name: str, find: Callable[[Path], Path | None], shorten: bool) -> Path | None:
    candidates = [place / name]
    if shorten or _is_absolute(name):
        parts = PurePosixPath(name).parts
        candidates += [place.joinpath(*parts[start:]) for start in range(1, len(parts))]
    return next(filter(None, map(find, candidates)), None)


def _keyed(file: Path, place: Path, found: Mapping[str, Path | None]) -> dict[str, tuple[str, Path]]:
    """Gives two spellings of a path the same key, and refuses different paths that matched one file."""
    first_names: dict[Path, str] = {}
    keyed = {}
    for name, path in found.items():
        first = first_names.setdefault(path, name) if path else name
        shorter, longer = sorted((PurePosixPath(_folded(n)).parent.parts for n in (first, name)), key=len)
        if longer[len(longer) - len(shorter) :] != shorter and not _find_exact(place / name):
            raise VlmcdError(f"{file.name} names both {first} and {name}, but there is only {path}.")
        keyed[name] = first, path or place / name
    return keyed


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _listing(folder: Path) -> dict[str, list[Path]]:
    """Indexes a folder's pictures by lower-case name, by name without the suffix, and by COCO's number."""
    files = defaultdict(list)
    if os.path.isdir(folder):  # noqa: PTH112
        for path in folder.iterdir():
            if path.suffix.lower() in SUFFIXES:
                number = _COCO_NAME.fullmatch(stem := _folded(path.stem))
                for key in {_folded(path.name), stem, str(int(number[1])) if number else stem}:
                    files[key].append(path)
    return files
