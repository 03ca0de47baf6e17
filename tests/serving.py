"""Starts `vlmcd serve` on a free port of this machine, for the load script and the tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """Its saved work, uploads and log go in `folder`."""

    def __init__(self, model: str | Path, folder: Path, *flags: str, **variables: str) -> None:
        self.folder, self.port, self.log = folder, free_port(), folder / "server.log"
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [
            sys.executable,
            "-m",
            "vlmcd",
            "serve",
            "--model",
            str(model),
            "--port",
            str(self.port),
        ]
        self.command += ["--data-dir", str(folder / "data"), *flags]
        self.environment = {**os.environ, "GRADIO_TEMP_DIR": str(folder / "uploads"), **variables}

    def start(self) -> None:
        with self.log.open("a") as output:
            self.log_start = output.tell()
            self.process = subprocess.Popen(self.command, stdout=output, stderr=output, env=self.environment)
        self.wait_for("vlmcd is at")

    def wait_for(self, words: str) -> None:
        """Until the server has printed these words since it last started."""
        while words.encode() not in self.log.read_bytes()[self.log_start :]:
            if self.process.poll() is not None:
                raise RuntimeError(f"The server has ended:\n{self.log.read_text()}")
            time.sleep(0.1)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()


@contextmanager
def serving(model: str | Path, folder: Path, *flags: str, **variables: str) -> Iterator[Server]:
    server = Server(model, folder, *flags, **variables)
    try:
        server.start()
        yield server
    finally:
        server.stop()
