"""A class asks at once: each client asks its own question on one of five class photos.

Meanwhile one more client keeps uploading new photos and asking about them. All clients make the calls that
the page makes, on a server that this starts on localhost.
"""

import asyncio
import itertools
import re
import secrets
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Annotated

import httpx
import psutil
import typer

from tests.serving import Server, serving
from vlmcd.images import find_images, load_image
from vlmcd.serving.recent import picture_name
from vlmcd.settings import DEFAULT_MODEL
from vlmcd.text.vocabulary import Vocabulary

CLASS_PHOTOS = 5
TARGET_SECONDS = 20


async def ask(http: httpx.AsyncClient, picture: str, thing: str) -> float:
    """Presses Ask, follows the run and fetches its cards' pictures. Returns the seconds that this took."""
    start = time.perf_counter()
    values = {
        "ask.picture": picture,
        "ask.question": f"Is there a {thing} in the image?",
        "ask.style": "yes-no",
        "ask.run": secrets.token_hex(8),
        "ask.result": "ask-example",
    }
    call = {"key": secrets.token_hex(24), "values": values}
    await http.post("/vlmcd/do/ask.start", json=call)
    drawn: dict[str, str] = {}
    fetched: set[str] = set()
    while True:
        reply = (await http.post("/vlmcd/draw/ask", json=call | {"drawn": drawn})).json()
        drawn |= reply["hashes"]
        values |= reply["fields"]
        if values["ask.result"] == values["ask.run"]:
            for url in set(re.findall(r"vlmcd/pictures/\w+", "".join(reply["parts"].values()))) - fetched:
                (await http.get(url)).raise_for_status()
                fetched.add(url)
        if reply["progress"]["state"] == "done":
            return time.perf_counter() - start
        if reply["again"] is None:
            raise RuntimeError(f"A question was not answered: {reply['progress']}")
        await asyncio.sleep(reply["again"])
        while reply["progress"]["state"] == "waiting":
            reply = (await http.post("/vlmcd/do/ask.progress", json=call)).json()
            if reply["progress"]["state"] == "waiting":
                await asyncio.sleep(reply["again"])


async def upload_photos(
    http: httpx.AsyncClient, paths: list[Path], class_is_done: asyncio.Event
) -> list[float]:
    seconds = []
    for path in itertools.takewhile(lambda _: not class_is_done.is_set(), paths):
        (upload,) = (await http.post("/gradio_api/upload", files={"files": path.read_bytes()})).json()
        seconds.append(await ask(http, f"upload:{upload}", "person"))
    return seconds


async def lesson(
    server: Server, pictures: list[str], new: list[Path], clients: int
) -> tuple[list[float], ...]:
    """The waits of the class, and those of the client with the new photos."""
    things = itertools.islice(itertools.cycle(sorted(Vocabulary.default().classes)), clients)
    limits = httpx.Limits(
        max_connections=None, keepalive_expiry=1
    )  # or the server may close one as it is reused
    async with httpx.AsyncClient(base_url=server.url, timeout=None, limits=limits) as http:
        class_is_done = asyncio.Event()
        uploading = asyncio.create_task(upload_photos(http, new, class_is_done))
        await asyncio.sleep(1)  # so that the first new photo is already being encoded
        waits = await asyncio.gather(*map(ask, itertools.repeat(http), itertools.cycle(pictures), things))
        class_is_done.set()
        return waits, await uploading


def main(
    photos: Annotated[Path, typer.Argument(help="Five photos for the class, and at least three new ones.")],
    model: Annotated[str, typer.Option(help="A Hub id or a folder.")] = DEFAULT_MODEL,
    clients: int = 60,
    precision: str = "auto",
) -> None:
    paths = find_images(photos)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (examples := folder / "class").mkdir()
        pictures = [picture_name(load_image(shutil.copy(path, examples))) for path in paths[:CLASS_PHOTOS]]
        flags = "--examples", str(examples), "--precision", precision, "--visitors-only"
        with serving(model, folder, *flags) as server:
            server.wait_for("photos are encoded")
            process = psutil.Process(server.process.pid)
            before = sum(process.cpu_times()[:2])
            waits, uploads = asyncio.run(lesson(server, pictures, paths[CLASS_PHOTOS:], clients))
            cpu_seconds = sum(process.cpu_times()[:2]) - before
            memory = process.memory_info().rss

    print(f"{clients} clients on {CLASS_PHOTOS} class photos, {model} at {precision}\n\n| | |\n|---|---|")
    print(f"| Wait for an answer: median, longest | {median(waits):.1f} s, {max(waits):.1f} s |")
    print(f"| Answered within {TARGET_SECONDS} s | {sum(wait <= TARGET_SECONDS for wait in waits)} |")
    print(f"| New photos meanwhile, and their longest wait | {len(uploads)}, {max(uploads):.1f} s |")
    print(f"| The server's CPU time, with the new photos | {cpu_seconds:.1f} s |")
    print(f"| The server's memory | {memory / 1e9:.1f} GB |")


if __name__ == "__main__":
    typer.run(main)
