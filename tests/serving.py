"""Starts `vlmcd serve` on a free port of this machine, for the load script and the tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Server:
    url: str
    process: subprocess.Popen[bytes]
    log: Path


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(model: str | Path, folder: Path, *flags: str, **variables: str) -> Iterator[Server]:
    """Its saved work, uploads and log go in `folder`."""
    port, log = free_port(), folder / "server.log"
    command = [sys.executable, "-m", "vlmcd", "serve", "--model", str(model), "--port", str(port)]
    command += ["--data-dir", str(folder / "data"), *flags]
    environment = {**os.environ, "GRADIO_TEMP_DIR": str(folder / "uploads"), **variables}
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=environment)
    try:
        while f":{port}" not in log.read_text():
            if process.poll() is not None:
                raise RuntimeError(f"The server did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield Server(f"http://127.0.0.1:{port}", process, log)
    finally:
        process.terminate()
        process.wait()
