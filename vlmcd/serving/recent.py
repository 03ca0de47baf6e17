"""The pictures and results that open pages refer to. They are on disk too, so that they outlive a restart."""

import hashlib
import io
import json
import logging
import re
import threading
import time
import weakref
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cachetools import LRUCache
from PIL import Image

from vlmcd.cases.document import AnyCase, dump_document, load_document
from vlmcd.errors import VlmcdError
from vlmcd.files import write_atomically

KEPT_HOURS = 24  # after the last use
MOST_BYTES = 2 * 10**9
IN_MEMORY = 32
NAME = re.compile(r"[0-9a-z-]{1,80}")


@dataclass(frozen=True)
class JobResult:
    """What a job gave, with the inputs that it was given."""

    id: str
    inputs: dict[str, Any]  # by field
    value: Any = None  # a case, JSON data, or a list of either
    state: str = "done"  # one of a job's states, or "stored" for what was opened instead of run
    status: str = ""
    share: float | None = None

    @property
    def busy(self) -> bool:
        return self.state in ("waiting", "running")


class Recent:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lasting: dict[str, Any] = {}  # what ships with vlmcd
        self._memory: LRUCache[str, Any] = LRUCache(IN_MEMORY)
        self._pictures: weakref.WeakValueDictionary[str, Image.Image] = weakref.WeakValueDictionary()
        self._lock = threading.RLock()

    def add_picture(self, picture: Image.Image, lasting: bool = False) -> str:
        """Returns its name: a hash of its pixels, which nobody can give without having the picture."""
        name = self._store_picture(picture, lasting)
        with self._lock:
            self._memory[name] = picture
        return name

    def _store_picture(self, picture: Image.Image, lasting: bool = False) -> str:
        name = picture_name(picture)
        with self._lock:
            self._pictures[name] = picture
        if lasting:
            self._lasting[name] = picture
        elif name not in self._lasting and not self._touch(f"{name}.png"):
            file = io.BytesIO()
            picture.save(file, "PNG", compress_level=1, icc_profile=None)
            self._write(f"{name}.png", file.getvalue())
        return name

    def picture(self, name: str) -> Image.Image:
        on_disk = self._touch(f"{name}.png")
        with self._lock:
            picture = self._lasting.get(name) or self._pictures.get(name)
            if not isinstance(picture, Image.Image):
                if not on_disk:
                    raise VlmcdError("That picture is no longer on the server: upload it again.")
                with Image.open(self.folder / f"{name}.png") as file:
                    picture = self._pictures[name] = file.convert("RGB")
        return picture

    def add_result(self, visitor: str, result: JobResult, lasting: bool = False) -> None:
        """One that did not finish stays in memory only."""
        if lasting:
            self._lasting[result.id] = result
            return
        if result.state in ("done", "stored") and NAME.fullmatch(result.id):
            fields = vars(result) | {"value": self._encoded(result.value)}
            self._write(f"{visitor}-{result.id}.json", json.dumps(fields).encode())
        with self._lock:
            self._memory[f"{visitor}-{result.id}"] = result

    def result(self, visitor: str, result_id: str) -> JobResult | None:
        if isinstance(lasting := self._lasting.get(result_id), JobResult):
            return lasting
        name = f"{visitor}-{result_id}"
        on_disk = self._touch(f"{name}.json")
        with self._lock:
            if name not in self._memory and on_disk:
                with suppress(OSError, VlmcdError):  # it, or one of its pictures, has just been swept away
                    fields = json.loads((self.folder / f"{name}.json").read_bytes())
                    self._memory[name] = JobResult(**fields | {"value": self._decoded(fields["value"])})
            return self._memory.get(name)

    def _encoded(self, value: Any) -> Any:
        if isinstance(value, AnyCase):
            return {"case": dump_document(value, lambda _, picture: self._store_picture(picture)).decode()}
        return [self._encoded(each) for each in value] if isinstance(value, list) else {"data": value}

    def _decoded(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._decoded(each) for each in value]
        return load_document(value["case"].encode(), self.picture, "It") if "case" in value else value["data"]

    def _touch(self, file: str) -> bool:
        """Whether the file is there. Its name can come from a browser."""
        with suppress(OSError):
            if NAME.fullmatch(file.rpartition(".")[0]) and (self.folder / file).is_file():
                (self.folder / file).touch()
                return True
        return False

    def _write(self, file: str, data: bytes) -> None:
        try:
            write_atomically(self.folder / file, data)
        except VlmcdError as error:  # a full disk must not stop the answers
            logging.getLogger("vlmcd").warning("%s", error)

    def sweep(self) -> None:
        """Deletes what is too old, and then the least recently used until the rest fits."""
        room, oldest = MOST_BYTES, time.time() - KEPT_HOURS * 3600
        files = [(path.stat(), path) for path in self.folder.glob("[!.]*")]
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            room -= status.st_size
            if room < 0 or status.st_mtime < oldest:
                path.unlink(missing_ok=True)


_names: dict[int, str] = {}  # by id, as a picture is not hashable


def picture_name(picture: Image.Image) -> str:
    if id(picture) not in _names:
        _names[id(picture)] = hashlib.sha256(repr(picture.size).encode() + picture.tobytes()).hexdigest()[:32]
        weakref.finalize(picture, _names.pop, id(picture), None)
    return _names[id(picture)]
