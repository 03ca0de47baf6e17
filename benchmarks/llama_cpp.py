"""Times llama.cpp, which a user might choose on a CPU, in turn with vlmcd on the same photos."""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import torch
import typer

import vlmcd
from benchmarks.limit import timed
from benchmarks.sides import FIRST
from benchmarks.speed import spread
from vlmcd.images import find_images, load_image
from vlmcd.settings import Precision

PRECISIONS: tuple[Precision, ...] = "auto", "fast"
TILE, PROCESS = "Encoding one tile", "A plain answer, as a whole process"
ENCODED = re.compile(r"encoding done in (\d+) ms")  # llama.cpp logs this for each tile


def main(
    folder: Annotated[Path, typer.Argument(help="Photos.")],
    program: Annotated[Path, typer.Argument(help="llama-mtmd-cli, built for this processor.")],
    language_model: Annotated[Path, typer.Argument(help="The default model, converted to GGUF.")],
    encoder: Annotated[Path, typer.Argument(help="The same, converted with --mmproj.")],
    photos: int = 3,
) -> None:
    models = {precision: vlmcd.load(precision=precision, device="cpu") for precision in PRECISIONS}
    theirs = [program, "-m", language_model, "--mmproj", encoder, "-t", str(torch.get_num_threads())]
    theirs += ["--temp", "0", "-n", "64", "-p", FIRST, "--image"]
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    logs = []

    def run(*command: str | Path) -> None:
        logs.append(subprocess.run(command, check=True, capture_output=True, text=True).stderr)

    for photo in find_images(folder)[:photos]:
        seconds[PROCESS, "llama.cpp"].append(timed(run, *theirs, photo))
        tiles = [int(milliseconds) / 1000 for milliseconds in ENCODED.findall(logs[-1])]
        seconds[TILE, "llama.cpp"].append(min(tiles))
        for precision, model in models.items():
            family = model.backend.family
            pixels = family.preprocess(load_image(photo), False)
            with model.backend.running():
                seconds[TILE, precision].append(min(timed(family.encode, pixels) for _ in tiles))
            ask = "-m", "vlmcd", "ask", photo, FIRST, "--method", "plain", "--precision", precision
            seconds[PROCESS, precision].append(timed(run, sys.executable, *ask))

    sides = "llama.cpp", *PRECISIONS
    print(f"| Seconds: median (range) | {' | '.join(sides)} |\n|---|--:|--:|--:|")
    for title in (TILE, PROCESS):
        print(f"| {title} |", *(f"{spread(seconds[title, side])} |" for side in sides))
    print(f"\nllama.cpp encoded {len(tiles)} tiles of a photo, and vlmcd one.")


if __name__ == "__main__":
    typer.run(main)
