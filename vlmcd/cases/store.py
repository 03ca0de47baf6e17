"""A folder of case files. Files that a person copies into it are listed too."""

import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from vlmcd.cases.annotate import file_stem, heading
from vlmcd.cases.diff import texts
from vlmcd.cases.document import AnyCase
from vlmcd.cases.file import case_bytes, open_case, preview_case
from vlmcd.cases.types import AskCase, Text
from vlmcd.errors import VlmcdError
from vlmcd.files import write_atomically

THUMBNAIL = (256, 256)
VISITOR_BYTES, ALL_VISITORS_BYTES = 100 * 10**6, 2 * 10**9


@dataclass(frozen=True)
class Entry:
    name: str  # of its file
    case: AnyCase  # enough to list it: a small picture, and each text as one step
    heading: str
    words: str  # all that a filter looks at


class CaseStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, case: AnyCase) -> str:
        """Returns the new file's name."""
        name = f"{file_stem(case)}-{secrets.token_hex(4)}.zip"
        self._write(self.folder / name, case_bytes(case))
        return name

    def replace(self, name: str, case: AnyCase) -> None:
        self._write(self._path(name), case_bytes(case))

    def open(self, name: str) -> AnyCase:
        return open_case(self._path(name))

    def delete(self, name: str) -> None:
        try:
            self._path(name).unlink(missing_ok=True)
        except OSError as error:
            raise VlmcdError(f"The case was not deleted: {str(error.strerror).lower()}.") from error

    def entries(self, query: str = "", kind: str = "all") -> tuple[list[Entry], list[str]]:
        """The cases that hold every word of the query, newest first, and a sentence for each bad file."""
        found, faults = [], []
        for path in self._files():
            try:
                status = path.stat()
                found.append((status.st_mtime_ns, _entry(path, status.st_mtime_ns, status.st_size)))
            except VlmcdError as error:
                faults.append(str(error))
            except OSError:  # deleted meanwhile, from another tab
                continue
        found.sort(key=lambda pair: pair[0], reverse=True)
        words = query.casefold().split()
        of_kind = (entry for _, entry in found if kind in ("all", entry.case.kind))
        return [entry for entry in of_kind if all(word in entry.words for word in words)], faults

    def _files(self) -> list[Path]:
        return list(self.folder.glob("[!.]*.zip"))

    def _path(self, name: str) -> Path:
        """A name can come from a browser, so it is looked up and never joined to the folder."""
        for path in self._files():
            if path.name == name:
                return path
        raise VlmcdError("That case is no longer there.")

    def _write(self, path: Path, data: bytes) -> None:
        write_atomically(path, data)


class VisitorStore(CaseStore):
    """One visitor's cases on a shared server. They are removed with this object."""

    def __init__(self) -> None:
        try:
            self._directory = tempfile.TemporaryDirectory(
                dir=_all_visitors().name, ignore_cleanup_errors=True
            )
        except OSError as error:
            raise VlmcdError("The server has no room for cases: download yours instead.") from error
        super().__init__(Path(self._directory.name))

    def _write(self, path: Path, data: bytes) -> None:
        growth = len(data) - (path.stat().st_size if path.exists() else 0)
        if _size(self.folder) + growth > VISITOR_BYTES:
            limit = VISITOR_BYTES // 10**6
            raise VlmcdError(
                f"This server keeps {limit} MB of cases for you: download and delete some first."
            )
        if _size(self.folder.parent) + growth > ALL_VISITORS_BYTES:
            raise VlmcdError("The server has no room for more cases: download this one instead.")
        super()._write(path, data)


@cache
def _all_visitors() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="vlmcd-cases-", ignore_cleanup_errors=True)


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*.zip"):
        with suppress(OSError):  # another visitor may just have left
            total += path.stat().st_size
    return total


@lru_cache(maxsize=500)
def _entry(path: Path, modified: int, size: int) -> Entry:
    case = preview_case(path)
    case.image.thumbnail(THUMBNAIL)
    words = [case.title, case.notes, *case.tags, case.prompt, case.model.id]
    words += [text.text for text in texts(case).values()]
    if isinstance(case, AskCase):
        words += [case.about.title, case.truth]
        brief = {
            "views": [],
            "first_tokens": (),
            "plain": _brief(case.plain),
            "contrasted": _brief(case.contrasted),
        }
    else:
        brief = {"captions": {name: _brief(caption) for name, caption in case.captions.items()}}
    return Entry(path.name, case.model_copy(update=brief), heading(case), " ".join(words).casefold())


def _brief(text: Text) -> Text:
    return text.model_copy(update={"steps": (text.steps[0].model_copy(update={"text": text.text}),)})
