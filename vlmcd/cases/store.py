"""A folder of case files. Files that a person copies into it are listed too."""

import os
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from vlmcd.cases.annotate import file_stem
from vlmcd.cases.document import AnyCase
from vlmcd.cases.edits import Edits, joined
from vlmcd.cases.file import case_bytes, open_case, preview_case
from vlmcd.cases.types import Text
from vlmcd.errors import VlmcdError
from vlmcd.files import DRAFT_SUFFIX, cached_until_changed, text_digest, write_atomically

THUMBNAIL = (256, 256)
VISITOR_BYTES = 100 * 10**6
ALL_VISITORS_BYTES = 2 * 10**9
KEPT_DAYS = 30  # after a visitor's last visit

_saving = threading.Lock()


@dataclass(frozen=True)
class ListedCase:
    name: str  # the file's name
    case: AnyCase  # a light copy, with a thumbnail for its picture and no token steps
    heading: str
    words: str  # the text that a search looks in
    digest: str  # of everything but the case's id, so that exact copies share it


class ImportedCase(NamedTuple):
    name: str  # of the file that now holds it
    # "beside" means that another case shows the same run, with something else typed or marked in it.
    outcome: Literal["added", "beside", "duplicate"]


def new_id() -> str:
    return secrets.token_hex(8)


def _digest(case: AnyCase) -> str:
    return text_digest(case.model_dump_json(exclude={"id"}))


class CaseStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, case: AnyCase, name: str = "", start: Edits | None = None) -> tuple[str, AnyCase]:
        """Saves to the file `name`, or else to the file with this case's id, or else to a new file.

        Returns the file's name and the case as saved. With `start`, which is `edits_of` the case as it was
        when editing began, edits that were saved since then are merged in. Without it they are replaced.
        """
        with _saving:
            if not self.has(name):
                name = next((each.name for each in self.listed()[0] if each.case.id == case.id != ""), "")
            if not name or not (saved := preview_case(self.path(name))).is_same_run(case):
                return self._create(case)
            case = case if start is None else joined(case, saved, start)
            case = case.model_copy(update={"id": saved.id or case.id or new_id()})
            self._write(self.path(name), case_bytes(case, self.path(name)))
        return name, case

    def add(self, case: AnyCase) -> ImportedCase:
        """Imports a case as a new file, unless an exact copy is here. It never changes another case."""
        with _saving:
            same_run = [each for each in self.listed()[0] if each.case.is_same_run(case)]
            if copy := next((each for each in same_run if each.digest == _digest(case)), None):
                return ImportedCase(copy.name, "duplicate")
            return ImportedCase(self._create(case)[0], "beside" if same_run else "added")

    def _create(self, case: AnyCase) -> tuple[str, AnyCase]:
        """Writes a new file. The case gets a new id if it has none, or if another case here has its id."""
        if not case.id or any(each.case.id == case.id for each in self.listed()[0]):
            case = case.model_copy(update={"id": new_id()})
        name = f"{file_stem(case)}-{secrets.token_hex(4)}.zip"
        self._write(self.folder / name, case_bytes(case))
        return name, case

    def restore(self, copy: Path) -> None:
        """Restores a lost file from a browser's copy, under the same name."""
        with _saving:
            if copy.match("[!.]*.zip") and not self.has(copy.name):
                self._write(self.folder / copy.name, case_bytes(open_case(copy)))

    def versions(self) -> dict[str, str]:
        """Each file's name and modification time, oldest first."""
        return {path.name: str(status.st_mtime_ns) for path, status in self._files().items()}

    def has(self, name: str) -> bool:
        return any(path.name == name for path in self._files())

    def open(self, name: str) -> AnyCase:
        return _opened(self.path(name))

    def summary(self, name: str) -> AnyCase:
        """The light copy that `listed` gives, which is much quicker to get than the whole case."""
        return _listed(self.path(name)).case

    def delete(self, name: str) -> None:
        try:
            self.path(name).unlink(missing_ok=True)
        except OSError as error:
            raise VlmcdError(f"The case was not deleted: {str(error.strerror).lower()}.") from error

    def listed(
        self, query: str = "", kind: str = "all", outcome: Callable[[AnyCase], str] = lambda case: ""
    ) -> tuple[list[ListedCase], list[str]]:
        """The cases with every word of the query, newest first, and a message for each unreadable file."""
        words = query.casefold().split()
        found = []
        faults = []
        for path in reversed(self._files()):
            try:
                listed = _listed(path)
                text = f"{listed.words} {outcome(listed.case)}"
                if kind in ("all", listed.case.kind) and all(word in text for word in words):
                    found.append(listed)
            except VlmcdError as error:
                faults.append(str(error))
            except OSError:  # deleted meanwhile, from another tab
                continue
        return found, faults

    def _files(self) -> dict[Path, os.stat_result]:
        """The case files, oldest first."""
        files = _stats(self.folder.glob("[!.]*.zip"))
        return dict(sorted(files.items(), key=lambda file: file[1].st_mtime_ns))

    def path(self, name: str) -> Path:
        """The path of a case file. The name can come from a browser, so only listed files are accepted."""
        if not self.has(name):
            raise VlmcdError("That case is no longer there.")
        return self.folder / name

    def _write(self, path: Path, data: bytes) -> None:
        write_atomically(path, data)


class VisitorStore(CaseStore):
    """One visitor's cases, within a quota. All visitors' folders have the same parent."""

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
    """Deletes the drafts that killed saves left behind, and the cases of visitors who have not come back."""
    with _saving:
        for draft in folder.glob(f"*/.*{DRAFT_SUFFIX}"):
            draft.unlink()
    for visitor in folder.glob("*"):
        if visitor.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
            shutil.rmtree(visitor, ignore_errors=True)


def _size(folder: Path) -> int:
    """The bytes in all the files below a folder, including drafts."""
    return sum(status.st_size for status in _stats(folder.rglob("*.*")).values())


def _stats(paths: Iterable[Path]) -> dict[Path, os.stat_result]:
    found = {}
    for path in paths:
        with suppress(OSError):  # another request may just have deleted it
            found[path] = path.stat()
    return found


_opened = cached_until_changed(16)(open_case)  # the page serves a case's pictures only while it is in memory


@cached_until_changed(500)
def _listed(path: Path) -> ListedCase:
    case = preview_case(path)
    case.image.thumbnail(THUMBNAIL)
    words = [case.title, case.author, case.notes, *case.tags, case.conversation, case.model.id]
    words += [case.truth, *(method.title for method in case.methods_applied(case.texts))]
    words += [text.text for text in case.texts.values()]
    brief = case.with_texts({name: _without_steps(text) for name, text in case.texts.items()})
    brief = brief.model_copy(update={"views": [], "first_tokens": ()})
    return ListedCase(path.name, brief, case.heading, " ".join(words).casefold(), _digest(case))


def _without_steps(text: Text) -> Text:
    """The text without its token steps: one step holds any forced opening, and another holds the rest."""
    parts = {True: text.opening, False: text.text[len(text.opening) :]}
    steps = (
        text.steps[0].model_copy(update={"text": part, "forced": forced}) for forced, part in parts.items()
    )
    return text.model_copy(update={"steps": tuple(steps)[0 if text.opening else 1 :]})
