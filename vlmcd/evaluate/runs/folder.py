"""A run's folder. Answers are appended a picture at a time, so a kill costs at most the picture in hand."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from vlmcd.adapters.format import AdapterIdentity
from vlmcd.cases.types import ModelInfo
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.dataset import Dataset, digest
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.metrics.scoring import Benchmark
from vlmcd.evaluate.runs.arms import Arm, unique
from vlmcd.files import write_atomically
from vlmcd.settings import Settings, Style

FORMAT_VERSION = 1
RUN, SOURCES, REPORT, JOURNALS = "run.json", "sources.json", "report.json", "journal"


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Versioned(Stored):
    format_version: int = FORMAT_VERSION


class Setup(Stored):
    """All that a resumed run must share with the one that it continues."""

    benchmark: str
    limit: int | None
    questions: str  # their digest
    settings: Settings
    seeds: tuple[int, ...]
    style: Style | None
    prompt: str | None = None  # for captions
    adapter: AdapterIdentity | None = None
    model: ModelInfo

    @property
    def captions(self) -> bool:
        return self.style is None

    def identity(self) -> dict[str, Any]:
        model = self.model
        facts = {
            "model": model.id,
            "model revision": model.revision,
            "precision": f"{model.precision} ({model.arithmetic})",
            "adapter": self.adapter and self.adapter.digest[:12],
        }
        named = self.model_dump(mode="json", exclude={"model", "adapter", "settings"})
        return facts | named | self.settings.model_dump(mode="json")


class Cost(Stored):
    seconds: float = Field(gt=0)  # a question
    peak_bytes: int = Field(gt=0, lt=2**63)


class Run(Versioned):
    setup: Setup
    arms: list[Arm]
    detector: str | None = None  # CRG's
    seen_in_training: int = 0  # pictures that the adapter was trained on
    costs: dict[str, Cost] = {}  # by method


class Sources(Versioned):
    """Where this machine keeps the run's inputs. No other file of the run has a path."""

    dataset: Dataset
    model: str
    adapter: Path | None = None


class Row(Stored):
    """One arm's answer to one item under one seed."""

    item: str
    arm: str
    seed: int
    text: str
    ended: bool
    selected: str | None = None
    distance: float | None = None  # of the selected view
    margin: float | None = None  # yes over no, before the cutoff
    applied: bool = True  # False if the method left the answer alone, as CRG does without a box
    views: dict[str, tuple[float, float | None]] = {}  # for VSCoDe: each view's distance and Gain


class Entry(Stored):
    """A line of a journal."""

    rows: list[Row] = []
    skipped: dict[str, str] = {}  # item -> why


Document = TypeVar("Document", bound=Versioned)


def parse(kind: type[Document], text: bytes, name: str) -> Document:
    try:
        if Versioned.model_validate_json(text).format_version > FORMAT_VERSION:
            raise VlmcdError(f"{name} was written by a newer vlmcd: upgrade to open it.")
        return kind.model_validate_json(text)
    except ValidationError:
        raise VlmcdError(f"{name} is damaged, or was not written by `vlmcd eval`.") from None


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def _read(self, kind: type[Document], name: str) -> Document:
        if not (self.path / name).is_file():
            raise VlmcdError(f"{self.path} is not a folder from `vlmcd eval`: it has no {name}.")
        return parse(kind, (self.path / name).read_bytes(), name)

    def run(self) -> Run:
        return self._read(Run, RUN)

    def sources(self) -> Sources:
        return self._read(Sources, SOURCES)

    def read_dataset(self) -> tuple[Benchmark, list[Item]]:
        """The run's benchmark and items, from where they were when it was made."""
        dataset = self.sources().dataset
        benchmark, items = dataset.read()
        if digest(items) != self.run().setup.questions:
            raise VlmcdError(f"The questions in {dataset.data} have changed since this run.")
        return benchmark, items

    def save(self, run: Run) -> None:
        write_atomically(self.path / RUN, run.model_dump_json(indent=1).encode())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees this lock when a process is killed."""
        if self.path.is_dir() and not (self.path / RUN).exists() and any(self.path.glob("[!.]*")):
            raise VlmcdError(f"{self.path} holds other files: give --out a new or empty folder.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.path / ".lock", timeout=0):
                yield
        except Timeout:
            raise VlmcdError(f"Another `vlmcd eval` is already writing to {self.path}.") from None

    def begin(self, run: Run, sources: Sources) -> None:
        """Starts the run, or continues the one that is here, perhaps with more arms."""
        if (self.path / RUN).exists():
            old = self.run()
            before, now = old.setup.identity(), run.setup.identity()
            if old.detector and run.detector:
                before["detector"], now["detector"] = old.detector, run.detector
            if name := next((name for name in now if now[name] != before[name]), None):
                change = (
                    "other questions" if name == "questions" else f"{name} {before[name]}, not {now[name]}"
                )
                raise VlmcdError(f"The run in {self.path} has {change}: repeat its command, or change --out.")
            update = {"arms": unique([*old.arms, *run.arms]), "detector": old.detector or run.detector}
            run = old.model_copy(update=update)
        self.save(run)
        write_atomically(self.path / SOURCES, sources.model_dump_json(indent=1).encode())

    def entries(self) -> Iterator[Entry]:
        for journal in sorted((self.path / JOURNALS).glob("*.jsonl")):
            with journal.open("rb") as lines:
                for line in lines:
                    try:
                        yield Entry.model_validate_json(line)
                    except ValidationError:
                        continue  # cut short by a kill or a full disk, so its picture is asked again

    def append(self, process: int, rows: Sequence[Row], skipped: dict[str, str]) -> None:
        line = Entry(rows=list(rows), skipped=skipped).model_dump_json(exclude_defaults=True).encode() + b"\n"
        try:
            (self.path / JOURNALS).mkdir(exist_ok=True)
            with (self.path / JOURNALS / f"{process}.jsonl").open("a+b") as file:
                if file.tell():
                    file.seek(-1, os.SEEK_END)
                    line = line if file.read(1) == b"\n" else b"\n" + line
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise VlmcdError(
                f"Could not write to {self.path} ({str(error.strerror).lower()}): "
                "earlier answers are kept, and the same command resumes."
            ) from None
