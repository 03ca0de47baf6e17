"""Writes the files that a user asks for, without destroying any of the user's work.

One rule covers every format. Without `force`, a file is replaced only if it is byte for byte as vlmcd wrote
it, and holds no typed text that the new file lacks. A command's input is never replaced.

To know its own files again, vlmcd keeps a receipt for each. A receipt is named after the file's digest and
kind, and lists the hashes of the typed texts in the file.
"""

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from vlmcd.errors import VlmcdError
from vlmcd.files import file_digest, write_atomically

Inputs = Iterable[str | os.PathLike[str] | None]


def check_output(
    path: Path,
    kind: str,
    inputs: Inputs = (),
    force: bool = False,
    *,
    typed: Collection[str] = (),
    receipts: Path | None = None,
) -> None:
    """Refuses a path that `write_output` would refuse. Call it before any long work.

    `kind` is "case", "coreset", or a suffix such as "csv": a file only ever replaces one of its own kind.
    """
    if not path.exists():
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise VlmcdError(f"{path} cannot be saved: {folder} is not a folder that you can write to.")
    elif not path.is_file():
        raise VlmcdError(f"{path} is {'a folder' if path.is_dir() else 'not a file'}: give a file's name.")
    elif any(source and Path(source).exists() and path.samefile(source) for source in inputs):
        raise VlmcdError(f"{path} is an input of this command, so it is never replaced: choose another name.")
    elif not os.access(path.resolve().parent, os.W_OK):
        raise VlmcdError(f"{path} cannot be saved: its folder is read-only.")
    elif not force and not is_replaceable(path, kind, receipts, typed):
        raise VlmcdError(
            f"{path} exists and may hold your own work: choose another name, "
            "or replace it with --force (force=True in Python)."
        )


def write_output(
    path: Path,
    data: bytes | Iterable[bytes],
    kind: str,
    *,
    force: bool = False,
    typed: Collection[str] = (),
    receipts: Path | None = None,
) -> Path:
    """Writes the file whole or not at all. `typed` holds the titles, notes and marks that a user put in it.

    `receipts` is the folder of receipts, by default in the user's cache. An output folder that may be moved
    to another machine, such as a run's, keeps its own.
    """
    check_output(path, kind, force=force, typed=typed, receipts=receipts)
    write_atomically(path.resolve() if path.is_symlink() else path, data)
    with suppress(VlmcdError):  # the output is saved, and without a receipt it is only harder to replace
        write_atomically(_receipt(path, kind, receipts), "\n".join(_hashes(typed)).encode())
    return path


def is_replaceable(path: Path, kind: str, receipts: Path | None = None, typed: Collection[str] = ()) -> bool:
    """Whether nothing is lost by writing a file with these `typed` texts here."""
    if not path.exists():
        return True
    try:
        old = _receipt(path, kind, receipts).read_text().split() if path.stat().st_size else []
        return not is_read_only(path) and set(old) <= _hashes(typed)
    except OSError:  # there is no receipt
        return False


def _hashes(texts: Collection[str]) -> set[str]:
    return {hashlib.sha256(text.encode(errors="replace")).hexdigest() for text in texts if text}


def is_read_only(path: Path) -> bool:
    return not path.stat().st_mode & 0o222


def _receipt(path: Path, kind: str, receipts: Path | None) -> Path:
    return (receipts or user_cache_path("vlmcd") / "receipts") / f"{file_digest(path)}.{kind}"


def check_folder(folder: Path, marker: str) -> None:
    """Refuses an output folder unless it is new, is empty, or has the `marker` file of an earlier run."""
    if folder.exists() and not folder.is_dir():
        raise VlmcdError(f"{folder} is a file: give a new or empty folder.")
    if folder.is_dir() and not (folder / marker).exists() and any(folder.glob("[!.]*")):
        raise VlmcdError(f"{folder} holds other files: give a new or empty folder.")


@contextmanager
def claimed_folder(folder: Path, marker: str) -> Iterator[None]:
    """Checks an output folder and locks it. The operating system frees the lock if the process dies."""
    check_folder(folder, marker)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise VlmcdError(f"Another vlmcd is already writing to {folder}.") from None
    with lock:
        yield
