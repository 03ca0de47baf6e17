"""A run's folder: the files that describe the run, and whether a command may resume it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import from_json

from vlmcd.adapters.format import AdapterIdentity
from vlmcd.cases.types import ModelInfo
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.dataset import Dataset, digest
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.metrics.scoring import Benchmark
from vlmcd.evaluate.runs.arms import Arm, unique
from vlmcd.evaluate.runs.migration import FORMAT_1_TABLES, FORMAT_VERSION, items_as_asked, migrated
from vlmcd.files import write_atomically
from vlmcd.outputs import check_output, claimed_folder, write_output
from vlmcd.settings import Settings, Style

RUN, SOURCES = "run.json", "sources.json"
OUTPUTS = REPORT, SCORES, PAGE, ROWS = "report.json", "report.csv", "report.html", "rows.csv"
RECEIPTS = ".receipts"  # see vlmcd.outputs


class RunRecord(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class RunVersion(RunRecord):
    format_version: int = Field(default=FORMAT_VERSION, ge=1)


class Setup(RunRecord):
    """Everything that must stay the same when a run is resumed."""

    benchmark: str
    limit: int | None
    questions: str  # a digest of all questions and true answers
    settings: Settings
    seeds: tuple[int, ...]
    style: Style | None
    pressure: bool = False
    prompt: str | None = None  # for captions
    adapter: AdapterIdentity | None = None
    model: ModelInfo
    model_digest: str | None = None  # of its weights and configuration; format 1 had none

    @property
    def is_format_1(self) -> bool:
        """Format 1 had other random views, another ICD and other arithmetic, so its answers differ."""
        return self.model_digest is None

    @property
    def captions(self) -> bool:
        return self.style is None

    def identity(self) -> dict[str, Any]:
        """The values to compare before resuming, under the names that error messages use."""
        named = self.model_dump(mode="json", exclude={"model", "model_digest", "adapter", "settings"})
        return {"arithmetic": self.model.label} | named | self.settings.model_dump(mode="json")


class Cost(RunRecord):
    seconds: float = Field(gt=0)  # for one question
    peak_bytes: int = Field(gt=0, lt=2**63)


class Run(RunVersion):
    setup: Setup
    arms: list[Arm]
    fingerprints: dict[str, str] = {}
    title: str = ""
    notes: tuple[str, ...] = ()  # the user's caveats
    detector: str | None = None
    seen_in_training: int = 0  # pictures that the adapter was trained on
    costs: dict[str, Cost] = {}  # by method


class Sources(RunVersion):
    """The paths of the run's inputs. No other file of the run holds a path, so the others can be shared."""

    dataset: Dataset
    model: str
    adapter: Path | None = None


Document = TypeVar("Document", bound=RunVersion)


def parse(kind: type[Document], text: bytes, name: str) -> Document:
    try:
        version = RunVersion.model_validate_json(text).format_version
        if version > FORMAT_VERSION:
            raise VlmcdError(f"{name} was written by a newer vlmcd: upgrade to open it.")
        return kind.model_validate(migrated(from_json(text), version))
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
        raise VlmcdError(f"{name} is damaged, or was not written by `vlmcd eval`.") from None


@dataclass(frozen=True)
class RunFolder:
    path: Path
    force: bool = False  # whether to replace outputs that the user has edited

    def _read(self, kind: type[Document], name: str) -> Document:
        if not (self.path / name).is_file():
            raise VlmcdError(f"{self.path} is not a folder from `vlmcd eval`: it has no {name}.")
        return parse(kind, (self.path / name).read_bytes(), name)

    def run(self) -> Run:
        return self._read(Run, RUN)

    def sources(self) -> Sources:
        return self._read(Sources, SOURCES)

    def read_dataset(self) -> tuple[Benchmark, list[Item]]:
        """The run's benchmark and items, read again from the paths in sources.json."""
        dataset = self.sources().dataset
        benchmark, items = dataset.read()
        if digest(items) == (setup := self.run().setup).questions:
            return benchmark, items
        if setup.is_format_1 and setup.benchmark in FORMAT_1_TABLES:
            return benchmark, items_as_asked(self.path / ROWS, items)
        raise VlmcdError(f"The questions in {dataset.data} have changed since this run.")

    def save(self, run: Run) -> None:
        write_atomically(self.path / RUN, run.model_dump_json(indent=1).encode())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Claims the folder for writing. An edited output is refused now, and not after a long run."""
        with claimed_folder(self.path, RUN):
            for name in OUTPUTS:
                check_output(self.path / name, name, force=self.force, receipts=self.path / RECEIPTS)
            yield

    def write_output(self, name: str, data: bytes | Iterable[bytes]) -> None:
        write_output(self.path / name, data, name, force=self.force, receipts=self.path / RECEIPTS)

    def check_resumable(self) -> None:
        if (self.path / RUN).exists() and self.run().setup.is_format_1:
            raise VlmcdError(
                f"The run in {self.path} is from an earlier vlmcd, whose random views, ICD and arithmetic "
                "differ, so it opens but cannot be continued: change --out."
            )

    def continued(self, run: Run) -> Run:
        """The stored run with this run's arms added, or this run if the folder is new."""
        if not (self.path / RUN).exists():
            return run
        old = self.run()
        before, now = old.setup.identity(), run.setup.identity()
        changed = [name for name, new in run.fingerprints.items() if old.fingerprints.get(name, new) != new]
        if old.setup.model_digest != run.setup.model_digest:
            change = f"another model (called {old.setup.model.id})"
        elif name := next((name for name in now | before if now.get(name) != before.get(name)), None):
            was, wanted = (each.get(name, "at its default") for each in (before, now))
            change = "other questions" if name == "questions" else f"{name} {was}, not {wanted}"
        elif bool(old.setup.adapter) != bool(run.setup.adapter):
            change = "an adapter" if old.setup.adapter else "no adapter"
        elif changed:
            change = f"another {changed[0]}"
        else:
            update = {
                "arms": unique([*old.arms, *run.arms]),
                "fingerprints": old.fingerprints | run.fingerprints,
                **{name: getattr(run, name) or getattr(old, name) for name in ("title", "notes", "detector")},
                "seen_in_training": run.seen_in_training,
            }
            return old.model_copy(update=update)
        raise VlmcdError(f"The run in {self.path} has {change}: repeat its command, or change --out.")

    def begin(self, run: Run, sources: Sources) -> None:
        self.save(run)
        write_atomically(self.path / SOURCES, sources.model_dump_json(indent=1).encode())
