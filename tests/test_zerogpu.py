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
def test_a_space_starts_answers_and_passes_on_the_quota_message(tiny, tiny_folder):
    space = {
        "SPACE_ID": "owner/space",
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": "",
        "CUDA_VISIBLE_DEVICES": "",
    }
    output = subprocess.check_output(
        [sys.executable, "-m", "tests.zerogpu_space", tiny_folder],
        cwd=Path(__file__).parents[1],
        env=os.environ | space,
    )
    report = json.loads(output.splitlines()[-1])
    assert (report["devices"], report["touched_cuda"]) == (["cuda"], False)
    answered, refused, spent = report["outcomes"]
    expected = tiny.ask(random_picture(), "Why?", max_new_tokens=3)
    assert answered == {"forked": True, "tokens": expected.contrasted.tokens, "views": 8}
    assert "The question is empty" in refused
    assert spent.startswith("ZeroGPU quota exceeded") and "Try again in 0:05:00" in spent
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
