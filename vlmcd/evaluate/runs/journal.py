"""A run's answers on disk. They are appended batch by batch, so a killed run loses at most one batch."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from vlmcd.errors import VlmcdError

JOURNALS = "journal"  # a subfolder of the run, with a file for each process

LineT = TypeVar("LineT", bound=BaseModel)


@dataclass(frozen=True, slots=True)  # lighter than a pydantic model, as a run may have a million
class Completion:
    """One arm's answer to one item under one seed."""

    item: str
    arm: str
    seed: int
    text: str
    ended: bool
    selected: str | None = None
    distance: float | None = None  # of the selected view
    margin: float | None = None  # how far the first token favours yes over no, before the cutoff
    applied: bool = True  # False if the method left the answer alone, as CRG does without a box
    views: dict[str, tuple[float, float | None]] | None = None  # for VSCoDe: each view's distance and Gain
    pressed: dict[str, str] | None = None  # with --pressure: the answer to each kind of follow-up


class JournalLine(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    rows: list[Completion] = []
    skipped: dict[str, str] = {}  # item -> why
    pictures: dict[str, str] = {}  # each picture's digest, under the id of its first item


def read_journal(run: Path) -> Iterator[JournalLine]:
    for journal in sorted((run / JOURNALS).glob("*.jsonl")):
        yield from read_lines(journal, JournalLine)


def append(run: Path, process: int, line: JournalLine) -> None:
    append_line(run / JOURNALS / f"{process}.jsonl", line)


def read_lines(path: Path, kind: type[LineT]) -> Iterator[LineT]:
    with path.open("rb") as lines:
        for line in lines:
            try:
                yield kind.model_validate_json(line)
            except ValidationError:
                continue  # a kill or a full disk cut this line short, so its work is done again


def append_line(path: Path, line: BaseModel) -> None:
    data = line.model_dump_json(exclude_defaults=True).encode() + b"\n"
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("a+b") as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
                data = data if file.read(1) == b"\n" else b"\n" + data
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise VlmcdError(
            f"Could not write to {path} ({str(error.strerror).lower()}): "
            "earlier answers are kept, and the same command resumes."
        ) from None
