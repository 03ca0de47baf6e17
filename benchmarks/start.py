"""Times `vlmcd ask` and `vlmcd.load` as whole processes, in turn with plain transformers."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import Annotated, NamedTuple

import typer

from vlmcd.images import find_images
from vlmcd.settings import DEFAULT_MODEL

QUESTION = "Is there a dog in the image?"
# Each stops at once when the model is returned, so these rows leave out the interpreter's shutdown.
OUR_LOAD = "import os, sys, vlmcd; vlmcd.load(sys.argv[1], device='cpu'); os._exit(0)"
THEIR_LOAD = (
    "import os, sys, transformers as t; t.AutoProcessor.from_pretrained(sys.argv[1]);"
    "t.AutoModelForImageTextToText.from_pretrained(sys.argv[1], dtype='float32', use_kernels=False);"
    "os._exit(0)"
)


class ProcessCost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gigabytes: float


def cost(*arguments: str | Path) -> ProcessCost:
    """Neither side may ask the Hub for anything or use a GPU."""
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": ""}
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], env=environment, stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return ProcessCost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_bytes / 1e9)


def print_rows(title: str, pairs: list[tuple[ProcessCost, ProcessCost]]) -> None:
    for place, unit in enumerate(ProcessCost._fields):
        theirs, ours = ([pair[side][place] for pair in pairs] for side in range(2))
        ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
        spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"| {title}, {unit.replace('_', ' ')} | {median(theirs):.2f} | {median(ours):.2f} | {spread} |")


def main(
    folder: Annotated[Path, typer.Argument(help="Photos.")], photos: int = 3, model: str = DEFAULT_MODEL
) -> None:
    subprocess.run([sys.executable, "-c", OUR_LOAD, model], check=True)  # downloads and converts it, once
    paths, script = find_images(folder)[:photos], Path(__file__).with_name("plain_ask.py")
    print("| Median | transformers | vlmcd | Ratio (range) |\n|---|--:|--:|--:|")
    loads = [(cost("-c", THEIR_LOAD, model), cost("-c", OUR_LOAD, model)) for _ in paths]
    print_rows("Importing and loading", loads)
    ask = "-m", "vlmcd", "ask", "--model", model
    asks = [(cost(script, model, path, QUESTION), cost(*ask, path, QUESTION)) for path in paths]
    print_rows("Asking about a new photo", asks)


if __name__ == "__main__":
    typer.run(main)
