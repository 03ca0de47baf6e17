"""Writes the files that a user asks for, without destroying any of the user's work.

One rule covers every format. Without `force`, a file is replaced only if it is byte for byte as vlmcd wrote
it and holds nothing that a user typed. A command's input is never replaced.

To know its own files again, vlmcd keeps a receipt for each: an empty file named after its kind and digest.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from vlmcd.errors import VlmcdError
from vlmcd.files import file_digest, write_atomically

Inputs = Iterable[str | os.PathLike[str] | None]


def check_output(
    path: Path, kind: str, inputs: Inputs = (), force: bool = False, *, receipts: Path | None = None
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
    elif not force and not is_replaceable(path, kind, receipts):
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
    has_typed_text: bool = False,
    receipts: Path | None = None,
) -> Path:
    """Writes the file whole or not at all. One that `has_typed_text` gets no receipt, so it is protected.

    `receipts` is the folder of receipts, by default in the user's cache. An output folder that may be moved
    to another machine, such as a run's, keeps its own.
    """
    check_output(path, kind, force=force, receipts=receipts)
    write_atomically(path.resolve() if path.is_symlink() else path, data)
    if not has_typed_text:
        with suppress(OSError):  # the output is saved, and without a receipt it is only harder to replace
            receipt = _receipt(path, kind, receipts)
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()
    return path


def is_replaceable(path: Path, kind: str, receipts: Path | None = None) -> bool:
    """Whether writing here loses nothing: there is no file, or an empty one, or one that has a receipt."""
    if not path.exists():
        return True
    try:
        return not is_read_only(path) and (not path.stat().st_size or _receipt(path, kind, receipts).exists())
    except OSError:
        return False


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
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise VlmcdError(f"Another vlmcd is already writing to {folder}.") from None
    try:
        yield
    finally:
        lock.release()
