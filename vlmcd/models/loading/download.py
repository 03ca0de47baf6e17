"""Finds a model's files in a folder or the Hugging Face cache, or downloads them. It imports no torch."""

import errno
import io
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, RepoFile, constants, errors, hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from vlmcd import progress
from vlmcd.errors import VlmcdError
from vlmcd.models.memory import gigabytes

CONFIG, WEIGHTS, INDEX = "config.json", "model.safetensors", "model.safetensors.index.json"
HUB_ID = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}(@\w[\w./-]{0,95})?", re.ASCII)
# This leaves out code, pickles, and exports for other runtimes, which can be ten times the size.
NEEDED = re.compile(r"(qformer_tokenizer/)?[\w.-]+\.(json|txt|model|jinja)|model(-\d+-of-\d+)?\.safetensors")
TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class ModelFiles:
    name: str  # a Hub id, or a folder's name without its path
    folder: Path  # it holds at least config.json
    revision: str | None = None
    missing: dict[str, int] = field(default_factory=dict)  # the files still to download, and their sizes


def has_weights(folder: Path) -> bool:
    try:
        shards = set(json.loads((folder / INDEX).read_bytes())["weight_map"].values())
    except (OSError, ValueError, KeyError):
        shards = {WEIGHTS}
    return all((folder / shard).is_file() for shard in shards)


def at_hand(name: str) -> ModelFiles | None:
    """The model's files, if they are all on this machine. This never uses the network."""
    # pathlib would raise on a name that cannot be a path, and take an empty one for the working folder.
    if os.path.isdir(path := os.path.expanduser(name)):  # noqa: PTH111, PTH112
        return ModelFiles(Path(path).resolve().name, Path(path))
    repo, _, revision = name.partition("@")
    config = HUB_ID.fullmatch(name) and try_to_load_from_cache(repo, CONFIG, revision=revision or None)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    # `fetch` downloads the weights last, but another program may have cached them without the processor.
    text_only = (
        b"vision_config" not in Path(config).read_bytes() and (folder / "tokenizer_config.json").exists()
    )
    complete = has_weights(folder) and (text_only or any(folder.glob("*processor_config.json")))
    return ModelFiles(repo, folder, folder.name) if complete else None


def no_safetensors(name: str) -> VlmcdError:
    return VlmcdError(
        f"{name} has no complete weights in safetensors files, and pickled ones can run code: "
        "convert them with save_pretrained, and give that folder."
    )


def disk_full(name: str, needs: str) -> VlmcdError:
    return VlmcdError(f"The disk has no room for {name}: free {needs}, or set HF_HOME to another disk.")


@contextmanager
def hub_faults(name: str, otherwise: str) -> Iterator[None]:
    """Turns the Hub's errors into sentences. `otherwise` is the sentence for a network failure."""
    try:
        yield
    except errors.GatedRepoError:
        raise VlmcdError(
            f"{name} is gated: accept its licence at huggingface.co/{name}, then set HF_TOKEN "
            "or run `hf auth login`."
        ) from None
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError):
        raise VlmcdError(
            f"There is no folder or Hub model called {name}: check the spelling, "
            "or set HF_TOKEN if it is private."
        ) from None
    except errors.RemoteEntryNotFoundError:
        raise VlmcdError(f"{name} has no {CONFIG}: choose a model in the transformers format.") from None
    except (OSError, RuntimeError, errors.HTTPError, errors.XetDownloadError) as error:
        code = getattr(error, "errno", None)
        if code in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error):
            raise disk_full(name, "some space") from None
        if code in (errno.EACCES, errno.EROFS):
            raise VlmcdError("The model cache is not writable: set HF_HOME to a folder that is.") from None
        if isinstance(error, errors.HfHubHTTPError):
            status = error.response.status_code
            otherwise = f"The Hub refused to send {name} (HTTP {status}): check the name, or try again later."
        raise VlmcdError(otherwise) from None


def locate(name: str) -> ModelFiles:
    """Downloads only config.json, so that a model can be refused before its weights are fetched."""
    if files := at_hand(name):
        if not (files.folder / CONFIG).is_file():
            raise VlmcdError(f"The folder {files.name} has no {CONFIG}: give one that save_pretrained wrote.")
        return files
    if not HUB_ID.fullmatch(name):
        raise VlmcdError(f"There is no folder called {name!r}, and a Hub id looks like OWNER/NAME.")
    repo, _, revision = name.partition("@")
    offline = (
        f"{repo} is not on this machine yet, and the Hub cannot be reached: check the network and try again."
    )
    with hub_faults(name, offline):
        # This call fails at once with no network, where the others would retry for half a minute.
        commit = HfApi().model_info(repo, revision=revision or None, timeout=TIMEOUT_SECONDS).sha
        config = hf_hub_download(repo, CONFIG, revision=revision or None, tqdm_class=reporter(lambda _: None))
        listing = list(HfApi().list_repo_tree(repo, revision=commit, recursive=True))
    folder = Path(config).parent
    needed = {f.path: f.size for f in listing if isinstance(f, RepoFile) and NEEDED.fullmatch(f.path)}
    if not any(file.endswith(".safetensors") for file in needed):
        raise no_safetensors(repo)
    return ModelFiles(
        repo, folder, folder.name, {f: size for f, size in needed.items() if not (folder / f).exists()}
    )


def reporter(on_bytes: Callable[[int], Any]) -> Any:
    """A progress bar class that draws nothing, and reports each number of bytes received."""

    class Reporter(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(total=kwargs.get("total"), file=io.StringIO(), disable=True)

        def update(self, n: float | None = 1) -> None:
            on_bytes(int(n or 0))

    return Reporter


def fetch(files: ModelFiles) -> None:
    """Downloads the missing files. Without a progress listener, the Hub's own bars show the progress."""
    total = sum(files.missing.values())
    done = 0
    on_progress = progress.listener()
    if total and total > (free := shutil.disk_usage(constants.HF_HUB_CACHE).free):
        raise disk_full(files.name, f"{gigabytes(total - free + 10**8)} more")

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if on_progress:
            on_progress(f"Downloading {files.name} ({gigabytes(total)})", min(1, done / max(1, total)))

    cut = f"The download of {files.name} broke off: check the network and try again."
    for file in sorted(files.missing, key=lambda file: file.endswith(".safetensors")):
        advance(0)
        bar = reporter(advance) if on_progress or not file.endswith(".safetensors") else None
        with hub_faults(files.name, cut):
            hf_hub_download(files.name, file, revision=files.revision, tqdm_class=bar)
    if not has_weights(files.folder):
        raise no_safetensors(files.name)
