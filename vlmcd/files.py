"""Saving a file so that a crash or a full disk never spoils what was there."""

import os
import uuid
from pathlib import Path

from vlmcd.errors import VlmcdError


def write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise VlmcdError(f"Could not write {path.name}: {(error.strerror or str(error)).lower()}.") from None
