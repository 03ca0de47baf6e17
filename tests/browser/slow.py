"""A plug-in for the tests' servers. While a file is in their folder, a job is slow or waits at some point."""

import os
import time
from functools import cache
from pathlib import Path

from vlmcd import progress
from vlmcd.serving import jobs
from vlmcd.serving.manager import ModelManager

FOLDER = Path(os.environ["GRADIO_TEMP_DIR"]).parent
POINTS = {
    "looking": lambda case: (
        case.pending and case.kind == "ask" and (case.plain.ended or len(case.plain.steps) > 5)
    ),
    "writing": lambda case: not case.pending and all(text.steps for text in case.texts.values()),
}
run = ModelManager.run


@cache
def script_the_hunt():
    import pytest

    from tests import hunting  # it imports torch, which the server must not wait for

    hunting.script(pytest.MonkeyPatch(), modules=[hunting.search])


def slowed(manager, name, precision, job, *args):
    if job is jobs.hunt:
        script_the_hunt()
    if job is jobs.look_ahead and (FOLDER / "looking").exists():
        return  # views that are ready would all come at once
    for value in run(manager, name, precision, job, *args):
        yield value
        if (FOLDER / "slow").exists():
            time.sleep(0.04)
        for name, is_there in POINTS.items():
            while (FOLDER / name).exists() and hasattr(value, "texts") and not value.done and is_there(value):
                progress.report()
                time.sleep(0.05)


ModelManager.run = slowed
