"""A plug-in for the tests' servers. While a file is in their folder, a job is slow or waits at some point."""

import os
import time
from pathlib import Path

from vlmcd import progress
from vlmcd.serving.manager import ModelManager

FOLDER = Path(os.environ["GRADIO_TEMP_DIR"]).parent
POINTS = {
    "looking": lambda case: case.pending and case.kind == "ask" and len(case.plain.steps) > 4,
    "writing": lambda case: not case.pending and all(len(text.steps) > 2 for text in case.texts.values()),
}
run = ModelManager.run


def slowed(*args):
    for value in run(*args):
        yield value
        if (FOLDER / "slow").exists():
            time.sleep(0.04)
        for name, is_there in POINTS.items():
            while (FOLDER / name).exists() and hasattr(value, "texts") and not value.done and is_there(value):
                progress.report()
                time.sleep(0.05)


ModelManager.run = slowed
