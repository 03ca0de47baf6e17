"""A folder of case files. Files that a person copies into it are listed too."""

import hashlib
import os
import secrets
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from vlmcd.cases.annotate import file_stem, heading
from vlmcd.cases.document import AnyCase
from vlmcd.cases.edits import TYPED, Typed, joined
from vlmcd.cases.file import case_bytes, open_case, preview_case
from vlmcd.cases.types import AskCase, Text
from vlmcd.errors import VlmcdError
from vlmcd.files import write_atomically

THUMBNAIL = (256, 256)
VISITOR_BYTES, ALL_VISITORS_BYTES = 100 * 10**6, 2 * 10**9
KEPT_DAYS = 30  # after a visitor's last visit

_saving = threading.Lock()


@dataclass(frozen=True)
class ListedCase:
    name: str  # of its file
    case: AnyCase  # enough to list it: a small picture, and each text as one step
    heading: str
    words: str  # all that a filter looks at
    identity: str


def identity(case: AnyCase) -> str:
    """The same for two copies of one run, whatever has been typed about either."""
    return hashlib.sha256(case.model_dump_json(exclude=set(TYPED)).encode()).hexdigest()


class CaseStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, case: AnyCase, name: str = "", start: Typed | None = None) -> tuple[str, AnyCase]:
        """Into the file `name`, or one that holds this run already, or else a new one. Gives both as saved.

        `start` is what its title, tags and notes were when editing began: what was saved since is kept.
        """
        with _saving:
            if not self.has(name):
                wanted = identity(case)
                name = next((each.name for each in self.listed()[0] if each.identity == wanted), "")
            if name:
                case = joined(case, preview_case(self.path(name)), start or {})
            name = name or f"{file_stem(case)}-{secrets.token_hex(4)}.zip"
            self._write(self.folder / name, case_bytes(case))
        return name, case

    def restore(self, copy: Path) -> None:
        """Puts back a copy of a file that has been lost, under its own name."""
        with _saving:
            if copy.match("[!.]*.zip") and not self.has(copy.name):
                self._write(self.folder / copy.name, case_bytes(open_case(copy)))

    def versions(self) -> dict[str, str]:
        """For each file, oldest first, a text that changes when it does."""
        times = {path.name: path.stat().st_mtime_ns for path in self._files()}
        return {name: str(times[name]) for name in sorted(times, key=times.__getitem__)}

    def has(self, name: str) -> bool:
        return any(path.name == name for path in self._files())

    def open(self, name: str) -> AnyCase:
        path = self.path(name)
        return _opened(path, path.stat().st_mtime_ns, path.stat().st_ino)

    def delete(self, name: str) -> None:
        try:
            self.path(name).unlink(missing_ok=True)
        except OSError as error:
            raise VlmcdError(f"The case was not deleted: {str(error.strerror).lower()}.") from error

    def listed(
        self, query: str = "", kind: str = "all", outcome: Callable[[AnyCase], str] = lambda case: ""
    ) -> tuple[list[ListedCase], list[str]]:
        """The cases that hold every word of the query, newest first, and a sentence for each bad file."""
        found, faults = [], []
        for path in self._files():
            try:
                status = path.stat()
                found.append((status.st_mtime_ns, _listed(path, status.st_mtime_ns, status.st_ino)))
            except VlmcdError as error:
                faults.append(str(error))
            except OSError:  # deleted meanwhile, from another tab
                continue
        found.sort(key=lambda pair: pair[0], reverse=True)
        words = query.casefold().split()
        texts = (
            (each, f"{each.words} {outcome(each.case)}")
            for _, each in found
            if kind in ("all", each.case.kind)
        )
        return [each for each, text in texts if all(word in text for word in words)], faults

    def _files(self) -> list[Path]:
        return list(self.folder.glob("[!.]*.zip"))

    def path(self, name: str) -> Path:
        """A name can come from a browser, so it is looked up and never joined to the folder."""
        if not self.has(name):
            raise VlmcdError("That case is no longer there.")
        return self.folder / name

    def _write(self, path: Path, data: bytes) -> None:
        write_atomically(path, data)


class VisitorStore(CaseStore):
    """One visitor's cases on a shared server, in a folder beside the other visitors'."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        with suppress(OSError):
            os.utime(folder)  # `sweep_visitors` reads their last visit from it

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


def sweep_visitors(folder: Path) -> None:
    for visitor in folder.glob("*"):
        if visitor.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
            shutil.rmtree(visitor, ignore_errors=True)


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*.zip"):
        with suppress(OSError):  # another visitor may just have deleted it
            total += path.stat().st_size
    return total


@lru_cache(maxsize=16)
def _opened(path: Path, modified: int, inode: int) -> AnyCase:
    """Also keeps the case's pictures in memory, which is where the page serves them from."""
    return open_case(path)


@lru_cache(maxsize=500)
def _listed(path: Path, modified: int, inode: int) -> ListedCase:
    case = preview_case(path)
    case.image.thumbnail(THUMBNAIL)
    words = [case.title, case.notes, *case.tags, case.prompt, case.model.id]
    words += [text.text for text in case.texts.values()]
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
    text = " ".join(words).casefold()
    return ListedCase(path.name, case.model_copy(update=brief), heading(case), text, identity(case))


def _brief(text: Text) -> Text:
    return text.model_copy(update={"steps": (text.steps[0].model_copy(update={"text": text.text}),)})
