"""Caches the replies of a parser or a judge in a run's folder, so that a resumed run asks nothing twice."""

import hashlib
import json
import threading
from contextlib import suppress
from pathlib import Path


class Memo:
    """A file of [digest, reply] lines. The prompt and the model's address are stored only as the digest."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = threading.Lock()
        self.replies: dict[str, str] = {}
        for line in file.read_bytes().splitlines() if file.exists() else ():
            with suppress(ValueError, TypeError):  # blank, or cut short by a kill
                digest, reply = json.loads(line)
                self.replies[digest] = reply

    def of(self, *source: str) -> "Replies":
        return Replies(self, source)

    def add(self, digest: str, reply: str) -> None:
        self._file.parent.mkdir(exist_ok=True)
        with self._lock, self._file.open("a", encoding="utf-8") as file:
            file.write(f"\n{json.dumps([digest, reply])}")
        self.replies[digest] = reply


class Replies:
    """The replies of one model in a memo, looked up by prompt."""

    def __init__(self, memo: Memo, source: tuple[str, ...]) -> None:
        self._memo, self._source = memo, source

    def _digest(self, text: str) -> str:
        return hashlib.sha256(json.dumps([self._source, text]).encode()).hexdigest()[:32]

    def __contains__(self, text: str) -> bool:
        return self._digest(text) in self._memo.replies

    def __getitem__(self, text: str) -> str:
        return self._memo.replies[self._digest(text)]

    def __setitem__(self, text: str, reply: str) -> None:
        self._memo.add(self._digest(text), reply)
