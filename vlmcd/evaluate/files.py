"""Read text files, with faults that name the file."""

from pathlib import Path

from vlmcd.errors import VlmcdError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise VlmcdError(f"{path.name} is not UTF-8 text: save it again as UTF-8.") from error
    except OSError as error:
        raise VlmcdError(f"{path} cannot be read: {error.strerror}.") from error
