"""Digests that identify a model by its content, since different checkpoints can have the same name."""

import functools
import hashlib
import json
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from vlmcd.files import file_digest
from vlmcd.models.loading.download import NEEDED

_TRAINING_LOG = ("trainer_state.json", "all_results.json", "train_results.json", "eval_results.json")


def _model_files(folder: Path) -> dict[str, Path]:
    paths = sorted([*folder.glob("*"), *folder.glob("*/*")])
    named = ((path.relative_to(folder).as_posix(), path) for path in paths)
    return {name: path for name, path in named if NEEDED.fullmatch(name) and name not in _TRAINING_LOG}


def folder_digest(folder: Path) -> str:
    digests = {name: file_digest(path) for name, path in _model_files(folder).items()}
    return hashlib.sha256(json.dumps(digests).encode()).hexdigest()[:16]


def folder_stamp(folder: Path) -> list[tuple[str, int, int, int, int]]:
    """Changes whenever a file is written or replaced, even by a copy that keeps the modification time."""
    statuses = {name: path.stat() for name, path in _model_files(folder).items()}
    return [
        (name, one.st_ino, one.st_size, one.st_mtime_ns, one.st_ctime_ns) for name, one in statuses.items()
    ]


def files_digest(folder: Path, revision: str | None) -> Callable[[], str]:
    """Call this before the weights are read. A folder is hashed only when its digest is first needed."""
    if revision:
        return lambda: revision[:16]
    when_loaded = folder_stamp(folder)

    @functools.cache
    def digest() -> str:
        found = folder_digest(folder)
        # Files that changed after loading no longer describe the model, so its digest must match no other.
        return found if folder_stamp(folder) == when_loaded else secrets.token_hex(8)

    return digest


def loaded_digest(model: Any, processor: Any) -> str:
    """The digest of a transformers model as it is in memory now."""
    config = {name: value for name, value in model.config.to_dict().items() if not name.startswith("_")}
    facts = (
        config,
        processor.image_processor.to_dict(),
        processor.chat_template,
        processor.tokenizer.get_vocab(),
    )
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode())
    for name, weight in model.state_dict().items():
        if isinstance(weight, torch.Tensor) and not weight.is_meta:
            digest.update(name.encode())
            digest.update(weight.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:16]
