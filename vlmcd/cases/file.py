"""The case file: a zip with case.json and PNG pictures. It is read in memory, and never unpacked."""

import io
import os
import zipfile
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from PIL import Image

from vlmcd.cases.document import AnyCase, damaged, dump_document, load_document
from vlmcd.errors import VlmcdError
from vlmcd.outputs import is_read_only, write_output

DOCUMENT = "case.json"
MAX_BYTES = 100_000_000  # of the file, and of what it unpacks to
MAX_DOCUMENT_BYTES = 20_000_000
MAX_PIXELS = 50_000_000  # of all the pictures together


def case_bytes(case: AnyCase, earlier: Path | None = None) -> bytes:
    """The contents of the case's file.

    `earlier` may be a file of the same run. Copying its pictures is much quicker than encoding them again.
    """
    encoded = {}
    if earlier:
        with zipfile.ZipFile(earlier) as archive:
            encoded = {member: _read(archive, member) for member in archive.namelist()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:

        def put(label: str, picture: Image.Image) -> str:
            name = f"{label}.png"
            with archive.open(name, "w") as member:
                if name in encoded:
                    member.write(encoded[name])
                else:
                    picture.save(member, "PNG", compress_level=3, icc_profile=None)  # no metadata
            return name

        archive.writestr(DOCUMENT, dump_document(case, put), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def save_case(case: AnyCase, path: str | os.PathLike[str], *, force: bool = False) -> Path:
    """Writes the case to one .zip file.

    Without `force`, it replaces only an earlier state of this same case, or a case that vlmcd wrote and whose
    annotations this one has too.
    """
    data = case_bytes(case)
    force = force or _is_earlier_state(Path(path), case, data)
    return write_output(Path(path), data, "case", force=force, typed=case.annotations.values())


def _is_earlier_state(path: Path, case: AnyCase, data: bytes) -> bool:
    """Whether the file holds this very case, with no annotation or extra file that `data` would drop."""
    try:
        saved = preview_case(path)
    except VlmcdError:
        return False
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(io.BytesIO(data)) as new:
        drops_files = set(old.namelist()) - set(new.namelist())
    drops_annotations = saved.annotations.keys() - case.annotations.keys()
    is_same_case = saved.id == case.id and saved.author in ("", case.author) and saved.is_same_run(case)
    return is_same_case and not (drops_files or drops_annotations or is_read_only(path))


def open_case(path: str | os.PathLike[str]) -> AnyCase:
    """Reads a saved case. No model is needed."""
    return read_case(_contents(Path(path)), Path(path).name)


def preview_case(path: Path) -> AnyCase:
    """Reads a case without decoding the views' pictures, which is quicker than `open_case`."""
    return read_case(_contents(path), path.name, views=False)


def _contents(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise VlmcdError(f"{path.name or path} {'is not a file' if path.exists() else 'does not exist'}.")
        with path.open("rb") as file:
            return file.read(min(path.stat().st_size, MAX_BYTES) + 1)
    except OSError as error:
        raise VlmcdError(f"{path.name} cannot be read: {str(error.strerror).lower()}.") from error


def read_case(data: bytes, name: str, views: bool = True) -> AnyCase:
    """Reads a case from a file's contents. Error messages call the file `name`."""
    if len(data) > MAX_BYTES:
        raise _oversized(name, f"{MAX_BYTES // 10**6} MB")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_members(archive, name)
            return load_document(_read(archive, DOCUMENT), _picture_reader(archive, name, views), name)
    except (VlmcdError, MemoryError):
        raise
    except Exception as error:  # zip and picture decoders raise almost any type on damaged bytes
        raise damaged(name) from error


def _oversized(name: str, limit: str) -> VlmcdError:
    return VlmcdError(f"{name} is over a case's limit of {limit}.")


def _check_members(archive: zipfile.ZipFile, name: str) -> None:
    for member in archive.infolist():
        path = PureWindowsPath(member.filename)  # knows both kinds of slash, and drives
        if path.anchor or ".." in path.parts:
            raise VlmcdError(f"{name} has a path that leads out of the zip, so it was not opened.")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise damaged(name)  # zipfile unpacks the other kinds without a bound
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise _oversized(name, f"{MAX_BYTES // 10**6} MB")
    if archive.getinfo(DOCUMENT).file_size > MAX_DOCUMENT_BYTES:
        raise _oversized(name, f"{MAX_DOCUMENT_BYTES // 10**6} MB of JSON")


def _read(archive: zipfile.ZipFile, member: str) -> bytes:
    with archive.open(member) as file:
        return file.read(archive.getinfo(member).file_size)  # at most the size that was checked


def _picture_reader(archive: zipfile.ZipFile, name: str, views: bool) -> Callable[[str], Image.Image]:
    """Decodes a zip's pictures, and refuses the case once they add up to more than `MAX_PIXELS`."""
    areas = []

    def read(member: str) -> Image.Image:
        if not views and member.startswith("views/"):
            return Image.new("RGB", (1, 1))
        with Image.open(io.BytesIO(_read(archive, member)), formats=["PNG"]) as picture:
            areas.append(picture.width * picture.height)
            if sum(areas) > MAX_PIXELS:
                raise _oversized(name, f"{MAX_PIXELS // 10**6} megapixels")
            pixels = picture.convert("RGB")
        pixels.info = {}
        return pixels

    return read
