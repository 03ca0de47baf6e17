"""The pictures and results that open pages refer to. They are cached on disk, so they outlive a restart."""

import hashlib
import io
import json
import logging
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import diskcache
from cachetools import LRUCache
from PIL import Image

from vlmcd.cases.document import AnyCase, dump_document, load_document
from vlmcd.errors import VlmcdError
from vlmcd.files import open_disk_cache

KEPT_SECONDS = 24 * 3600  # after the last use
MAX_BYTES = 2 * 10**9
ITEMS_IN_MEMORY = 32


@dataclass(frozen=True)
class JobResult:
    """A job's output so far, with the inputs that it was made from."""

    id: str
    inputs: dict[str, Any]  # by field name
    value: Any = None  # a case, JSON data, or a list of either
    state: str = "done"  # one of a job's states, or "stored" for a case that was opened instead of run
    status: str = ""
    share: float | None = None  # the fraction of the job that is done, if known
    poll_seconds: float | None = None  # while the job is not over, how soon to look at it again

    @property
    def busy(self) -> bool:
        return self.state in ("waiting", "running")


class Recent:
    """The cache of pictures and results. `lasting` ones are examples: they stay in memory, for everybody."""

    def __init__(self, folder: Path) -> None:
        self._disk = open_disk_cache(folder, MAX_BYTES)
        self._lasting: dict[str, Any] = {}
        self._memory: LRUCache[str, Any] = LRUCache(ITEMS_IN_MEMORY)
        self._pictures: weakref.WeakValueDictionary[str, Image.Image] = weakref.WeakValueDictionary()
        self._lock = threading.RLock()

    def add_picture(self, picture: Image.Image, lasting: bool = False) -> str:
        """Keeps the picture, and returns its name."""
        if lasting:
            self._lasting[picture_name(picture)] = picture
        name = self._store_picture(picture)
        with self._lock:
            self._memory[name] = picture
        return name

    def _store_picture(self, picture: Image.Image) -> str:
        name = picture_name(picture)
        with self._lock:
            self._pictures[name] = picture
        if name not in self._lasting and not self._renew(name):
            file = io.BytesIO()
            picture.save(file, "PNG", compress_level=1, icc_profile=None)
            self._write(name, file.getvalue())
        return name

    def picture(self, name: str) -> Image.Image:
        self._renew(name)
        with self._lock, _logging_disk_faults():
            if isinstance(picture := self._lasting.get(name) or self._pictures.get(name), Image.Image):
                return picture
            if "/" not in name and (png := self._disk.get(name)):  # only a result's key has a slash
                return self._pictures.setdefault(name, Image.open(io.BytesIO(png)).convert("RGB"))
        raise VlmcdError("That picture is no longer on the server: upload it again.")

    def add_result(self, visitor: str, result: JobResult, lasting: bool = False) -> None:
        """Keeps a visitor's result. One that was stopped or failed is kept in memory only."""
        if lasting:
            self._lasting[result.id] = result
            return
        key = f"{visitor}/{result.id}"
        if result.state in ("done", "stored"):
            fields = vars(result) | {"value": self._encoded(result.value)}
            self._write(key, json.dumps(fields).encode())
        with self._lock:
            self._memory[key] = result

    def result(self, visitor: str, result_id: str) -> JobResult | None:
        if isinstance(lasting := self._lasting.get(result_id), JobResult):
            return lasting
        key = f"{visitor}/{result_id}"
        self._renew(key)
        with self._lock:
            with _logging_disk_faults(), suppress(VlmcdError):  # one of its pictures may have been evicted
                if key not in self._memory and (data := self._disk.get(key)):
                    fields = json.loads(data)
                    self._memory[key] = JobResult(**fields | {"value": self._decoded(fields["value"])})
            return self._memory.get(key)

    def sweep(self) -> None:
        """Deletes what has expired, and then the least recently used until the rest fits."""
        with _logging_disk_faults():
            self._disk.cull()

    def _renew(self, key: str) -> bool:
        """Postpones an entry's expiry, and returns whether it is on disk."""
        with _logging_disk_faults():
            return self._disk.touch(key, KEPT_SECONDS)
        return False

    def _write(self, key: str, data: bytes) -> None:
        with _logging_disk_faults():
            self._disk.set(key, data, KEPT_SECONDS)

    def _encoded(self, value: Any) -> Any:
        if isinstance(value, AnyCase):
            return {"case": dump_document(value, lambda _, picture: self._store_picture(picture)).decode()}
        return [self._encoded(each) for each in value] if isinstance(value, list) else {"data": value}

    def _decoded(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._decoded(each) for each in value]
        return load_document(value["case"].encode(), self.picture, "It") if "case" in value else value["data"]


@contextmanager
def _logging_disk_faults() -> Iterator[None]:
    """A full or failing disk must not stop the server from answering."""
    try:
        yield
    except (sqlite3.Error, diskcache.Timeout) as error:
        logging.getLogger("vlmcd").warning("Recent results are not being kept on disk: %s", error)


_names: dict[int, str] = {}  # by id, because a picture is not hashable


def picture_name(picture: Image.Image) -> str:
    """A hash of the pixels. It is also a secret: only somebody who has the picture can work it out."""
    if id(picture) not in _names:
        _names[id(picture)] = hashlib.sha256(repr(picture.size).encode() + picture.tobytes()).hexdigest()[:32]
        weakref.finalize(picture, _names.pop, id(picture), None)
    return _names[id(picture)]
