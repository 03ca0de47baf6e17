"""Reads text, and writes a file whole or not at all."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from vlmcd.errors import VlmcdError


def write_atomically(path: Path, data: bytes) -> None:
    """Whatever goes wrong, a file that was at `path` stays as it was."""
    draft = path.parent / f".{secrets.token_hex(8)}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise VlmcdError(f"{path.name or path} was not saved: {str(error.strerror).lower()}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise VlmcdError(f"{path.name} is not UTF-8 text: save it again as UTF-8.") from error
    except OSError as error:
        raise VlmcdError(f"{path} cannot be read: {error.strerror}.") from error
