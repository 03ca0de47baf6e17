"""The cases that students hand in, and the secret key with which their teacher sees them all."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from vlmcd.cases.document import AnyCase
from vlmcd.cases.store import CaseStore, VisitorStore
from vlmcd.errors import VlmcdError
from vlmcd.files import make_private_folder, stored_secret
from vlmcd.render import verdict
from vlmcd.render.table import spreadsheet

NOT_JUDGED = "not judged"


@dataclass(frozen=True)
class HandIn:
    visitor: str
    name: str  # its file's name, in that visitor's folder
    case: AnyCase  # a light copy, as `CaseStore.listed` gives
    time: datetime

    @property
    def file(self) -> str:
        """Its path in the class's folder, which also names it on the page."""
        return f"{self.visitor}/{self.name}"

    @property
    def outcome(self) -> str:
        return verdict.outcome(self.case) or NOT_JUDGED


class HandIns:
    """Each student has a subfolder, so nobody can replace another's case. Nothing here expires."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        make_private_folder(folder)
        self.teacher_key = stored_secret(folder / "teacher-key.txt")

    def is_teacher(self, key: str) -> bool:
        return bool(key) and secrets.compare_digest(key.encode(errors="replace"), self.teacher_key.encode())

    def store(self, visitor: str) -> CaseStore:
        return VisitorStore(self.folder / visitor)

    def add(self, visitor: str, case: AnyCase) -> None:
        """If this student has handed in the same result before, that copy is replaced."""
        if not case.author.strip():
            raise VlmcdError("Type your name first, so that your teacher knows whose case this is.")
        own = (each for each in self.by(visitor) if each.case.author == case.author)
        earlier = next((each.name for each in own if each.case.is_same_run(case)), "")
        self.store(visitor).save(case, earlier)

    def by(self, visitor: str) -> list[HandIn]:
        """One student's cases, newest first."""
        store = self.store(visitor)
        nanoseconds = store.versions()
        return [
            HandIn(visitor, each.name, each.case, datetime.fromtimestamp(int(nanoseconds[each.name]) / 1e9))
            for each in store.listed()[0]
            if each.name in nanoseconds  # unless it arrived just now
        ]

    def all(self) -> list[HandIn]:
        """Everybody's cases, oldest first, so that those on screen stay in place while more arrive."""
        visitors = [path.name for path in self.folder.iterdir() if path.is_dir()]
        return sorted((each for visitor in visitors for each in self.by(visitor)), key=lambda each: each.time)


def _row(hand_in: HandIn) -> dict[str, object]:
    """One row of the class's table. If the case has several captions, it shows the first and the last."""
    case = hand_in.case
    names = list(case.texts)
    return {
        "author": case.author,
        "handed_in": f"{hand_in.time:%Y-%m-%d %H:%M}",
        "title": case.title,
        "prompt": case.conversation,
        "truth": case.truth,
        "plain_text": case.texts[names[0]].text,
        "method": case.title_of(names[-1]),
        "method_text": case.texts[names[-1]].text,
        "outcome": hand_in.outcome,
        "notes": case.notes,
        "tags": ", ".join(case.tags),
        "model": case.model.id,
        "approximate": case.model.approximate,
        "file": hand_in.file,
    }


def class_table(hand_ins: Sequence[HandIn]) -> bytes:
    """A CSV file with one row for each case, sorted by author."""
    if not hand_ins:
        raise VlmcdError("No case has been handed in yet.")
    rows = [_row(each) for each in sorted(hand_ins, key=lambda each: each.case.author.casefold())]
    return spreadsheet([list(rows[0]), *(list(row.values()) for row in rows)])
