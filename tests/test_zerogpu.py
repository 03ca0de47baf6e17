import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import random_picture
from vlmcd import Settings
from vlmcd.models.memory import GB
from vlmcd.serving.zerogpu import MOST_SECONDS, seconds_needed


@pytest.mark.skipif(sys.platform != "linux", reason="ZeroGPU is Linux")
def test_a_space_runs_every_kind_of_job_on_one_worker_and_passes_on_refusals(tiny, tiny_folder, tmp_path):
    space = {
        "SPACE_ID": "owner/space",
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": "",
        "CUDA_VISIBLE_DEVICES": "",
    }
    output = subprocess.check_output(
        [sys.executable, "-m", "tests.zerogpu_space", tiny_folder, tmp_path],
        cwd=Path(__file__).parents[1],
        env=os.environ | space | {"VLMCD_DETECTOR": str(tmp_path)},  # so that a hunt downloads none
    )
    report = json.loads(output.splitlines()[-1])
    assert (report["devices"], report["touched_cuda"]) == (["cuda"], False)
    assert (
        report["tokens"] == tiny.ask(random_picture(), "Is there a dog?", max_new_tokens=6).contrasted.tokens
    )
    assert report["workers"] == 1
    assert {"ask", "caption", "compare", "ask-why-map", "rerun", "beams"} <= report["endings"].keys()
    unfinished = {panel: ending for panel, ending in report["endings"].items() if ending != "done"}
    assert not unfinished, "If a new panel needs inputs, add them to FIELDS in zerogpu_space.py."
    assert "The question is empty" in report["refused"]
    assert report["spent"].startswith("ZeroGPU quota exceeded") and "Try again in 0:05:00" in report["spent"]
    assert report["seconds"] <= 15


def test_a_job_asks_for_more_time_the_more_it_has_to_do():
    short, long = Settings(), Settings(max_new_tokens=160)
    seconds = [
        seconds_needed(GB, ("Why?", "vscode", short)),
        seconds_needed(GB, (["base", "debiased-vscode"], long)),
        seconds_needed(14 * GB, (["base", "debiased-vscode"], long)),
        seconds_needed(14 * GB, (["base", "debiased"], long.changed(beams=5))),
        seconds_needed(GB, ("Why?", "crg", short)),
        seconds_needed(GB, (["base", "debiased-halc"], long)),
        seconds_needed(GB, ("a job of unknown size",)),
    ]
    assert seconds == sorted(set(seconds)) and seconds[0] <= 10 and seconds[-1] == MOST_SECONDS
