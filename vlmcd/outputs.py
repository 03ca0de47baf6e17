"""The one writer for files that a user names. It replaces only what vlmcd wrote, and never an input.

Pages and figures get a seal with their digest, so one that the user has edited since counts as theirs.
"""

import hashlib
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from PIL import Image

from vlmcd.errors import VlmcdError
from vlmcd.files import write_atomically

Inputs = Iterable[str | os.PathLike[str] | None]

_LARGEST = 500_000_000  # bytes: a larger file is not ours, and is not read to find out
_SEAL = re.compile(rb"vlmcd seal ([0-9a-f]{16})")


def check_output(path: Path, kind: str, inputs: Inputs = (), force: bool = False) -> None:
    """Refuses a path that `write_output` would refuse. Call it before any long work.

    `kind` is case, coreset, or an export's suffix without its dot.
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
    elif not force and not _is_ours(path, kind):
        raise VlmcdError(
            f"{path} exists, and is not a {kind} file as vlmcd wrote it: choose another name, "
            "or replace it with --force (force=True in Python)."
        )


def write_output(path: Path, data: bytes, kind: str, inputs: Inputs = (), force: bool = False) -> Path:
    """Writes the file whole or not at all."""
    check_output(path, kind, inputs, force)
    write_atomically(path.resolve() if path.is_symlink() else path, sealed(data, kind))
    return path


def check_folder(folder: Path, marker: str) -> None:
    """For a command that fills a folder. It must be new, empty, or have the file that marks it as ours."""
    if folder.exists() and not folder.is_dir():
        raise VlmcdError(f"{folder} is a file: give a new or empty folder.")
    if folder.is_dir() and not (folder / marker).exists() and any(folder.glob("[!.]*")):
        raise VlmcdError(f"{folder} holds other files: give a new or empty folder.")


@contextmanager
def claimed_folder(folder: Path, marker: str) -> Iterator[None]:
    """Checks the folder, and locks it. The system frees the lock when a process is killed."""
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


def _png_text(text: bytes) -> bytes:
    chunk = b"tEXtComment\0" + text
    return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)


# For each format, what the seal goes before, and how the format writes a comment.
_COMMENTS: dict[str, tuple[bytes, Callable[[bytes], bytes]]] = {
    "html": (b"</html>", lambda text: b"<!-- %b -->\n" % text),
    "svg": (b"</svg>", lambda text: b"<!-- %b -->\n" % text),
    "pdf": (b"startxref", lambda text: b"%% %b\n" % text),
    "tex": (b"", lambda text: b"%% %b\n" % text),
    "png": (b"\0\0\0\0IEND", _png_text),
}


def _seal(data: bytes, kind: str) -> bytes:
    return _COMMENTS[kind][1](b"vlmcd seal " + hashlib.sha256(data).hexdigest()[:16].encode())


def _has_seal(data: bytes, kind: str) -> bool:
    if kind not in _COMMENTS or not (found := _SEAL.search(data[-1000:])):
        return False
    seal = _COMMENTS[kind][1](found[0])
    return seal == _seal(data.replace(seal, b""), kind)


def sealed(data: bytes, kind: str) -> bytes:
    """With a comment by which `check_output` knows the file again, if its format has comments."""
    if kind not in _COMMENTS or _has_seal(data, kind):
        return data
    place = data.rindex(_COMMENTS[kind][0])
    return data[:place] + _seal(data, kind) + data[place:]


def _is_ours(path: Path, kind: str) -> bool:
    facts = path.stat()
    if not facts.st_mode & 0o222 or facts.st_size > _LARGEST:
        return False
    data = path.read_bytes()
    if not data:  # such as one from `tempfile`: there is nothing to lose
        return True
    if kind in _COMMENTS and _SEAL.search(data):
        return _has_seal(data, kind)
    try:
        return kind in _UNSEALED and _UNSEALED[kind](data)
    except Exception:  # decoders raise almost any type on another format's bytes
        return False


def _is_case(data: bytes) -> bool:
    with zipfile.ZipFile(io.BytesIO(data)) as archive, archive.open("case.json") as document:
        others = {name for name in archive.namelist() if not name.endswith(".png")}
        return others == {"case.json"} and json.loads(document.read(10**8))["format"] == "vlmcd-case"


def _is_coreset(data: bytes) -> bool:
    return json.loads(data).keys() == {"coreset", "counts", "questions", "tau", "threshold"}


# Figures from before seals are Matplotlib's, 7 inches wide, and end in a line of this grey.
_FOOTER_GREY = (0x5C, 0x60, 0x6C)


def _is_early_png(data: bytes) -> bool:
    with Image.open(io.BytesIO(data), formats=["PNG"]) as figure:
        if figure.width != 2100 or not figure.info["Software"].startswith("Matplotlib"):
            return False
        footer = figure.crop((0, figure.height - 40, figure.width, figure.height)).convert("RGB")
        return footer.getextrema() == tuple((level, 255) for level in _FOOTER_GREY)


def _is_early_pdf(data: bytes) -> bool:
    if b"/Producer (Matplotlib" not in data or b"/CreationDate" in data or data.count(b"%%EOF") != 1:
        return False
    first_page = zlib.decompressobj().decompress(data.partition(b"\nstream\n")[2], 10**7)
    grey = b" ".join(b"%.10f" % (level / 255) for level in _FOOTER_GREY)
    return b"/MediaBox [ 0 0 504 " in data and grey in first_page


_UNSEALED: dict[str, Callable[[bytes], bool]] = {
    "case": _is_case,
    "coreset": _is_coreset,
    "csv": lambda data: data.startswith("\ufeffcase,title,prompt,row,variant,".encode()),
    "html": lambda data: b'<footer class="vl-provenance">Made with vlmcd from recorded' in data,
    "png": _is_early_png,
    "pdf": _is_early_pdf,
}
