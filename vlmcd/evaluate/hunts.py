"""The output folder of `vlmcd hunt FOLDER`: every photo's suspects, a person's verdicts, and a benchmark.

hunt.json       which photos and which model
suspects.jsonl  a line for each finished photo, so that the hunt can be resumed
verdicts.json   which suspects a person confirmed or rejected
confirmed.csv   the confirmed ones, as a table for `vlmcd eval custom`
"""

import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from filelock import FileLock
from PIL import Image
from pydantic import BaseModel, TypeAdapter, ValidationError

from vlmcd.cases.document import dump_document, load_document
from vlmcd.cases.types import AskCase
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.custom import MISTAKE_OF
from vlmcd.evaluate.runs.journal import append_line, read_lines
from vlmcd.files import file_digest, write_atomically
from vlmcd.images import find_images, load_image
from vlmcd.outputs import claimed_folder, write_output
from vlmcd.render.table import spreadsheet
from vlmcd.tasks.hunt.suspects import Suspect, Suspects

if TYPE_CHECKING:
    from vlmcd.models.running.backend import Backend

FORMAT_VERSION = 1
HUNT, SUSPECTS, VERDICTS, TABLE = "hunt.json", "suspects.jsonl", "verdicts.json", "confirmed.csv"
CASES = ".cases"  # holds the plain answers. It is hidden, so that a hunt skips the pictures in it.
PHOTO = "photo"  # how a stored case refers to its photo


class HuntSetup(BaseModel):
    format_version: int = FORMAT_VERSION
    photos: str  # the folder of photos, relative to the hunt's so that both can move together
    model: str
    model_digest: str
    arithmetic: str
    detector: bool

    @classmethod
    def of(cls, backend: "Backend", photos: Path, out: Path, detector: bool) -> Self:
        photos, out = photos.resolve(), out.resolve()
        same_drive = photos.anchor == out.anchor
        return cls(
            photos=Path(os.path.relpath(photos, out) if same_drive else photos).as_posix(),
            model=backend.info.id,
            model_digest=backend.digest(),
            arithmetic=backend.info.label,
            detector=detector,
        )


class HuntedPhoto(BaseModel):
    photo: str  # its path within the folder of photos
    digest: str
    suspects: list[Suspect]


class Judgement(BaseModel):
    confirmed: bool
    saved_as: str = ""  # the case that confirming it added to the Cases tab


@dataclass(frozen=True)
class FoundSuspect:
    """A suspect, and the photo that it is about."""

    hunted: HuntedPhoto
    suspect: Suspect

    @property
    def key(self) -> str:
        """The suspect's id. It survives renaming the photo, but changes if the photo is edited."""
        return hashlib.sha256(f"{self.hunted.digest} {self.suspect.question}".encode()).hexdigest()[:16]


_Judgements = TypeAdapter(dict[str, Judgement])


@dataclass(frozen=True)
class HuntFolder:
    path: Path
    setup: HuntSetup

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / HUNT).is_file():
            raise VlmcdError(f"{path} is not a folder from `vlmcd hunt`: it has no {HUNT}.")
        try:
            setup = HuntSetup.model_validate_json((path / HUNT).read_bytes())
        except ValidationError:
            raise VlmcdError(f"{path / HUNT} is damaged.") from None
        if setup.format_version > FORMAT_VERSION:
            raise VlmcdError(f"{path} was written by a newer vlmcd: upgrade to open it.")
        return cls(path, setup)

    @classmethod
    @contextmanager
    def claimed(cls, path: Path, setup: HuntSetup) -> Iterator[Self]:
        """Starts a hunt in this folder, or resumes the one that is there."""
        with claimed_folder(path, HUNT):
            before = cls.open(path).setup if (path / HUNT).exists() else setup
            differences = {
                "another folder of photos": before.photos != setup.photos,
                f"another model (called {before.model})": before.model_digest != setup.model_digest,
                f"arithmetic {before.arithmetic}": before.arithmetic != setup.arithmetic,
                "a detector" if before.detector else "no detector": before.detector != setup.detector,
            }
            if change := next((words for words, differs in differences.items() if differs), None):
                raise VlmcdError(f"The hunt in {path} has {change}: repeat its command, or change --out.")
            write_atomically(path / HUNT, setup.model_dump_json(indent=1).encode())
            (path / SUSPECTS).touch()
            yield cls(path, setup)

    @property
    def photos(self) -> Path:
        return (self.path / self.setup.photos).resolve()

    def hunted(self) -> dict[str, HuntedPhoto]:
        """The latest result for each photo, by its path."""
        return {line.photo: line for line in read_lines(self.path / SUSPECTS, HuntedPhoto)}

    def waiting(self) -> list[Path]:
        """The photos that are new, or have changed since they were hunted."""
        done = {self.photos / name: each.digest for name, each in self.hunted().items()}
        return [p for p in find_images(self.photos) if p not in done or done[p] != file_digest(p)]

    def add(self, photo: Path, suspects: Suspects) -> None:
        """Stores one photo's suspects."""

        def put(label: str, picture: Image.Image) -> str:
            if label == "image":
                return PHOTO
            picture.save(file := io.BytesIO(), "PNG")
            name = f"{hashlib.sha256(file.getvalue()).hexdigest()[:16]}.png"
            write_atomically(self.path / CASES / name, file.getvalue())
            return name

        name = photo.relative_to(self.photos).as_posix()
        hunted = HuntedPhoto(photo=name, digest=file_digest(photo), suspects=suspects)
        for suspect in suspects:
            assert suspect.case
            write_atomically(self._case_file(FoundSuspect(hunted, suspect)), dump_document(suspect.case, put))
        append_line(self.path / SUSPECTS, hunted)

    def _case_file(self, found: FoundSuspect) -> Path:
        return self.path / CASES / f"{found.key}.json"

    def ranked(self) -> list[FoundSuspect]:
        """The suspects of all photos, likeliest first. Copies of one photo count once."""
        found = (FoundSuspect(each, suspect) for each in self.hunted().values() for suspect in each.suspects)
        return sorted({each.key: each for each in found}.values(), key=lambda each: -each.suspect.score)

    def picture(self, found: FoundSuspect) -> Image.Image:
        file = self.photos / found.hunted.photo
        if not file.is_file() or file_digest(file) != found.hunted.digest:
            raise VlmcdError(f"{found.hunted.photo} has changed or moved: run `vlmcd hunt` again.")
        return load_image(file)

    def case(self, found: FoundSuspect) -> AskCase:
        """The model's plain answer as it was recorded. No model is needed."""

        def get(name: str) -> Image.Image:
            return self.picture(found) if name == PHOTO else load_image(self.path / CASES / Path(name).name)

        file = self._case_file(found)
        if not file.is_file():
            raise VlmcdError(f"The hunt has lost its recorded answer, {file}.")
        case = load_document(file.read_bytes(), get, file.name)
        assert isinstance(case, AskCase)
        return case

    def verdicts(self) -> dict[str, Judgement]:
        try:
            file = self.path / VERDICTS
            return _Judgements.validate_json(file.read_bytes()) if file.exists() else {}
        except ValidationError:
            raise VlmcdError(f"{self.path / VERDICTS} is damaged.") from None

    def judge(self, found: FoundSuspect, judgement: Judgement | None) -> None:
        """Records a verdict, or removes it if `judgement` is None."""
        with FileLock(self.path / f".{VERDICTS}.lock"):  # two tabs may review one hunt
            verdicts = self.verdicts() | {found.key: judgement}
            kept = {key: verdict for key, verdict in verdicts.items() if verdict}
            write_atomically(self.path / VERDICTS, _Judgements.dump_json(kept, indent=1))

    def write_table(self) -> None:
        """Brings confirmed.csv up to date, unless the user has edited it."""
        confirmed = {key for key, verdict in self.verdicts().items() if verdict.confirmed}
        rows = []
        for found in (each for each in self.ranked() if each.key in confirmed):
            suspect = found.suspect
            asked = f"{self.setup.photos}/{found.hunted.photo}", suspect.question, suspect.expected
            rows.append((*asked, suspect.title, suspect.answer, self.setup.model))
        columns = ("image", "question", "answer", "category", "it_said", MISTAKE_OF)
        table = spreadsheet([columns, *rows])
        write_output(self.path / TABLE, table, "csv", receipts=self.path / ".receipts")
