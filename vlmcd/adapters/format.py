"""The adapter format: a folder with adapter.json and adapter.safetensors. Reading it needs no torch."""

import hashlib
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from vlmcd.errors import VlmcdError
from vlmcd.settings import MAX_CHARACTERS, MAX_NEW_TOKENS, Checked, Record

FORMAT_VERSION = 2  # format 1 is the same, but its recipe has no `resaved`
INFO_FILE, WEIGHTS_FILE = "adapter.json", "adapter.safetensors"
CHECKPOINT_FILE = "work/checkpoint.pt"  # the trainer's state, from which a run resumes
MAX_INFO_BYTES = 20 * 2**20
SHIPPED = Path(__file__).parent / "shipped"


class Recipe(Checked):
    """The settings of a training run."""

    prompt: str | None = Field(default=None, max_length=MAX_CHARACTERS)  # None: the family's caption prompt
    learning_rate: float = Field(default=1e-5, gt=0, le=1)
    batch_size: int = Field(default=16, ge=1, le=256)
    accumulation: int = Field(default=1, ge=1, le=256)
    explore: Literal["sampling", "contrastive-search"] = "sampling"
    top_k: int = Field(default=5, ge=1, le=100)
    temperature: float = Field(default=0.7, ge=0.01, le=10)
    no_repeat_ngram: int = Field(default=0, ge=0, le=10)
    degeneration_penalty: float = Field(default=0.7, ge=0, le=1)  # contrastive search's alpha
    max_new_tokens: int = Field(default=72, ge=2, le=MAX_NEW_TOKENS)
    target_tokens: int = Field(default=30, ge=1, le=MAX_NEW_TOKENS)
    max_steps: int = Field(default=200, ge=1)
    save_every: int = Field(default=3, ge=1)
    photos: int | None = Field(default=None, ge=1)  # how many of the folder's photos to use; None: all
    resaved: float = Field(default=0, ge=0, le=1)  # the share of photos given another size and JPEG quality
    rank: int | None = Field(default=64, ge=1)  # of the stored weight update; None: full rank
    seed: int = Field(default=0, ge=0, lt=2**32)


RECIPES = {
    "default": Recipe(resaved=0.67),
    "paper": Recipe(
        learning_rate=1e-7,
        batch_size=8,
        accumulation=3,
        explore="contrastive-search",
        max_new_tokens=96,
        target_tokens=60,
        max_steps=20_000,
        save_every=200,
        rank=None,
    ),
}


class AdapterIdentity(Record):
    """What a case or a report records of the adapter that it used."""

    name: str
    step: int
    digest: str  # SHA-256 of its weights file


class LogRow(Record):
    """Means over the captions of one training step."""

    step: int
    tokens: float
    ended: float  # the share of captions that ended before the token limit
    end_log_probability: float | None  # of the end token; None if no caption ended
    text_log_probability: float  # the mean over all other tokens
    repetition: float  # the share of repeated 3-grams


class AdapterVersion(Record):
    """The one field that is read first, as a newer format may change all the others."""

    format_version: int = FORMAT_VERSION


class AdapterInfo(AdapterVersion):
    """The content of adapter.json."""

    base_model: str
    revision: str | None
    signature: tuple[float, ...]  # a sample of the base model's weights
    prompt: str = Field(max_length=MAX_CHARACTERS)
    recipe: Recipe
    step: int
    usual_tokens: int = Field(ge=0, le=MAX_NEW_TOKENS)  # median caption length; `blocked` matches it
    photos: tuple[str, ...]  # the training pictures' file names, without their suffixes
    history: tuple[LogRow, ...]


@dataclass(frozen=True)
class Adapter:
    """A trained update to a model's bridge, on disk. Two adapters are equal if their weights are."""

    digest: str
    folder: Path = field(compare=False)
    info: AdapterInfo = field(compare=False, repr=False)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Adapter":
        """Opens an adapter, given its folder or either of its two files."""
        path = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's raises for an unknown user)
        folder = path.parent if path.is_file() else path
        try:
            with (folder / INFO_FILE).open("rb") as file:
                text = file.read(MAX_INFO_BYTES)
            if AdapterVersion.model_validate_json(text).format_version > FORMAT_VERSION:
                raise VlmcdError(f"The adapter {path.name} was made by a newer vlmcd: upgrade to use it.")
            info = AdapterInfo.model_validate_json(text)
            with (folder / WEIGHTS_FILE).open("rb") as file:
                return cls(hashlib.file_digest(file, "sha256").hexdigest(), folder, info)
        except OSError:
            raise VlmcdError(
                f"{path.name} is not an adapter: it needs {INFO_FILE} and {WEIGHTS_FILE}."
            ) from None
        except ValidationError:
            raise VlmcdError(f"The adapter {path.name} has a damaged {INFO_FILE}.") from None

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def identity(self) -> AdapterIdentity:
        return AdapterIdentity(name=self.name, step=self.info.step, digest=self.digest)

    def fits(self, signature: Sequence[float]) -> bool:
        """Whether it was trained on the model with this signature.

        Comparing weights instead of names lets a local copy of that model fit, at any precision.
        """
        own = self.info.signature
        pairs = zip(own, signature, strict=False)
        return len(own) == len(signature) and all(
            math.isclose(a, b, rel_tol=0.01, abs_tol=1e-4) for a, b in pairs
        )

    def stages(self) -> list["Adapter"]:
        """The snapshots saved in its folder during training, in order, followed by the adapter itself."""
        earlier = [Adapter.open(info) for info in self.folder.glob(f"step-*/{INFO_FILE}")]
        return [
            *sorted((a for a in earlier if a.info.step < self.info.step), key=lambda a: a.info.step),
            self,
        ]


@cache
def shipped_adapters() -> tuple[Adapter, ...]:
    return tuple(Adapter.open(info.parent) for info in sorted(SHIPPED.glob(f"*/{INFO_FILE}")))
