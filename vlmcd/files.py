"""File helpers: atomic writes, private folders, digests, disk caches, and text in any common encoding."""

import hashlib
import json
import os
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO, TypeVar

import chardet
import diskcache
from cachetools import LRUCache, cached

from vlmcd.errors import VlmcdError

# Unicode, and the code pages in which Excel and Notepad save on Windows.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030", "big5"),
)
DRAFT_SUFFIX = ".part"  # of a file that is being written, or whose writer was killed
ResultT = TypeVar("ResultT")


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Writes a draft and renames it, so a failure leaves any earlier file at `path` as it was."""
    draft = path.parent / f".{secrets.token_hex(8)}{DRAFT_SUFFIX}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise VlmcdError(f"{path.name or path} was not saved: {str(error.strerror).lower()}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def stored_secret(path: Path) -> str:
    """The random string in this file, which is written the first time that it is asked for."""
    if not path.is_file():
        write_atomically(path, secrets.token_hex(16).encode())
    return path.read_text("utf-8").strip()


def make_private_folder(folder: Path) -> None:
    """Creates the folder if it is missing, and closes it to the machine's other users."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError as error:
        raise VlmcdError(f"The folder {folder} cannot be used: {str(error.strerror).lower()}.") from error


class BytesOnlyDisk(diskcache.Disk):
    """Never unpickles, as that could run code from a damaged or planted cache. Such an entry is a miss."""

    def fetch(self, mode: int, *entry: Any) -> Any:
        if mode == diskcache.core.MODE_PICKLE:
            raise OSError("The entry is a pickle.")
        return super().fetch(mode, *entry)


def open_disk_cache(folder: Path, max_bytes: int) -> diskcache.Cache:
    """A private cache from strings to bytes, which evicts the least recently read entries when it is full."""
    make_private_folder(folder)
    try:
        return diskcache.Cache(
            folder,
            disk=BytesOnlyDisk,
            size_limit=max_bytes,
            eviction_policy="least-recently-used",
            # Keeps every value in the database. A killed write to a separate file would never be counted.
            disk_min_file_size=max_bytes,
        )
    except sqlite3.Error as error:
        raise VlmcdError(f"The cache in {folder} cannot be opened ({error}): delete that folder.") from error


def file_digest(path: Path) -> str:
    """The first 16 hexadecimal digits of the file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def text_digest(*texts: str) -> str:
    """The first 32 hexadecimal digits of the SHA-256 of these texts, as lines."""
    return hashlib.sha256("\n".join(texts).encode(errors="replace")).hexdigest()[:32]


def json_digest(value: object) -> str:
    """The first 16 hexadecimal digits of the SHA-256 of this value as JSON, with sorted keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def cached_until_changed(size: int) -> Callable[[Callable[[Path], ResultT]], Callable[[Path], ResultT]]:
    """Caches a function of a file, for up to `size` files. A file that has changed is read again."""

    def version(path: Path) -> object:
        return (path, path.stat().st_mtime_ns, path.stat().st_ino) if path.exists() else path

    return cached(LRUCache(size), key=version, lock=threading.Lock())


def open_text(path: Path) -> TextIO:
    """Opens a text file in the encoding that its bytes suggest."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise VlmcdError(f"{path} cannot be read: {error.strerror}.") from error
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, no_match_encoding=None
    )
    if not found["encoding"]:
        raise VlmcdError(f"{path.name} is not a text file: save a table as .csv or .xlsx.")
    return path.open(encoding=found["encoding"])


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()
