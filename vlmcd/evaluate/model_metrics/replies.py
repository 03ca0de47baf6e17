"""Caches the replies of a parser or a judge in a run's folder, so that a resumed run asks nothing twice."""

import hashlib
import json
import threading
from contextlib import suppress
from pathlib import Path


class ReplyCache:
    """One model's replies, by prompt. Its file has a [digest, reply] line for each, and may be shared.

    `source` identifies the model. It and the prompt are stored only as the digest.
    """

    def __init__(self, file: Path, *source: str) -> None:
        self._file = file
        self._source = source
        self._lock = threading.Lock()
        self._replies: dict[str, str] = {}
        for line in file.read_bytes().splitlines() if file.exists() else ():
            with suppress(ValueError, TypeError):  # the line is blank, or a killed run cut it short
                digest, reply = json.loads(line)
                self._replies[digest] = reply

    def _digest(self, prompt: str) -> str:
        return hashlib.sha256(json.dumps([self._source, prompt]).encode()).hexdigest()[:32]

    def __contains__(self, prompt: str) -> bool:
        return self._digest(prompt) in self._replies

    def __getitem__(self, prompt: str) -> str:
        return self._replies[self._digest(prompt)]

    def __setitem__(self, prompt: str, reply: str) -> None:
        self._file.parent.mkdir(exist_ok=True)
        with self._lock, self._file.open("a", encoding="utf-8") as file:
            file.write(f"\n{json.dumps([self._digest(prompt), reply])}")
        self._replies[self._digest(prompt)] = reply
