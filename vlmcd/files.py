"""Reads text, and writes a file whole or not at all."""

import hashlib
import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TextIO

import chardet

from vlmcd.errors import VlmcdError

# Unicode, and the code pages in which Excel and Notepad save on Windows.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030", "big5"),
)


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Whatever goes wrong, a file that was at `path` stays as it was."""
    draft = path.parent / f".{secrets.token_hex(8)}.part"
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


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def open_text(path: Path) -> TextIO:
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
