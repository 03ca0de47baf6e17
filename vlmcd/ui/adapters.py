"""A visitor's own adapter, and the training run behind a case's captions."""

import shutil
import tempfile
import weakref
from functools import cache, lru_cache
from pathlib import Path

from cachetools.func import ttl_cache

from vlmcd.adapters.format import INFO_FILE, WEIGHTS_FILE, Adapter, shipped_adapters
from vlmcd.cases.types import CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.serving.queue import Client
from vlmcd.serving.recent import JobResult
from vlmcd.ui.fields import ADAPTER_FILES, ADAPTER_FOLDER
from vlmcd.ui.guard import uploaded_path

NEEDS_BOTH = f"An adapter is two files: choose both {INFO_FILE} and {WEIGHTS_FILE}."

Stages = tuple[Adapter, ...]


def own_stages(client: Client, uploads: list[str], folder: str) -> Stages:
    """The stages of an uploaded adapter, or else of the one in a folder. Empty if neither is given."""
    folder = folder.strip()
    if not client.is_owner and (uploads or folder):
        raise VlmcdError("This server offers only its own adapters: run vlmcd yourself to use another.")
    if uploads:
        return _from_uploads(tuple(map(uploaded_path, uploads)))
    return _from_folder(folder) if folder else ()


def stages_used(client: Client, result: JobResult) -> Stages:
    """The visitor's own stages that a result was made with."""
    return own_stages(client, ADAPTER_FILES.among(result.inputs), ADAPTER_FOLDER.among(result.inputs))


@ttl_cache(maxsize=4, ttl=5)  # a caption is drawn ten times a second, and training may still add stages
def _from_folder(folder: str) -> Stages:
    return tuple(Adapter.open(folder).stages())


@lru_cache(maxsize=4)
def _from_uploads(paths: tuple[Path, ...]) -> Stages:
    """Copies the two files to a temporary folder, which is deleted with the adapter."""
    by_suffix = {path.suffix.lower(): path for path in paths}
    if len(paths) != 2 or by_suffix.keys() != {".json", ".safetensors"}:
        raise VlmcdError(NEEDS_BOTH)
    home = tempfile.TemporaryDirectory(prefix="vlmcd-")
    folder = Path(home.name) / "uploaded"
    folder.mkdir()
    for name in (INFO_FILE, WEIGHTS_FILE):
        shutil.copyfile(by_suffix[Path(name).suffix], folder / name)
    try:
        adapter = Adapter.open(folder)
    except VlmcdError:
        home.cleanup()
        raise
    weakref.finalize(adapter, home.cleanup)
    return (adapter,)


@cache
def _shipped() -> tuple[Stages, ...]:
    return tuple(tuple(adapter.stages()) for adapter in shipped_adapters())


def stages_behind(case: CaptionCase, own: Stages) -> Stages:
    """All the stages of the training run that the case's adapter came from, if we have it."""
    digest = case.adapter and case.adapter.digest
    return next((run for run in (own, *_shipped()) if any(stage.digest == digest for stage in run)), ())
