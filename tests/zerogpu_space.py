"""Run by `test_zerogpu.py`, in a process of its own: importing `spaces` on ZeroGPU changes all of torch.

The package, its stand-in for CUDA and its forked worker are real. ZeroGPU's scheduler is a mock, and the
worker moves the weights to the CPU, for want of a GPU.
"""

import hashlib
import json
import os
import secrets
import sys
import time
from datetime import timedelta
from unittest.mock import Mock

import spaces.zero.client
import torch
from spaces.zero import api
from spaces.zero.torch import patching

from tests.conftest import random_picture
from vlmcd.cases.store import VisitorStore
from vlmcd.errors import VlmcdError
from vlmcd.methods.table import METHODS
from vlmcd.serving import jobs, queue
from vlmcd.serving.config import ServerConfig
from vlmcd.text.words import word_spans
from vlmcd.ui.page import build_page
from vlmcd.ui.routes import Call, answer
from vlmcd.ui.screen import Screen
from vlmcd.ui.site import Site

VISITOR = hashlib.sha256(b"k" * 32).hexdigest()[:32]
# Every panel that runs a job is started, in the page's order. These are the fields that they need filled in.
FIELDS = {
    "ask.question": "Is there a dog?",
    "ask.style": "free",
    "ask.max_new_tokens": 6,
    "caption.max_new_tokens": 6,
    "caption.variants": ["base", "blocked", "base-vscode", "base-checked"],
    "compare.methods": [name for name, method in METHODS.items() if not method.detects],
    "ask-why.opening": "A dog",
    "caption-why.opening": "A dog",
}


def move_to_the_cpu(callback):
    for stand_in, weight in patching.cuda_aliases.items():
        stand_in.data = weight


def fill(fields):
    values.update(Screen(site.fields, values, queue.Client()).changed(fields).values)


def run(panel, changes=None):
    """Presses the panel's button, and returns the result."""
    run_id = secrets.token_hex(8)
    fill({f"{panel}.run": run_id, f"{panel}.result": run_id})
    call = Call(key="k" * 32, values=values | (changes or {}))
    answer(site, "do", f"{panel}.start", call, queue.Client())
    while (result := site.results.find(VISITOR, run_id)).busy:
        time.sleep(0.05)
    if result.value and f"{panel}-why.offset" in site.fields:  # presses the first word, for its map
        first_text = next(iter(result.value.texts.values())).text
        fill({f"{panel}-why.offset": next(iter(word_spans(first_text)), (0, 0))[0]})
    return result


def ending(result):
    faults = [each for each in result.value if "fault" in each] if isinstance(result.value, list) else []
    return str(faults or ("done" if result.state == "done" else result.status))


def age_the_worker():
    """In a worker, the copy of the job that forked it is never polled, so it soon looks abandoned."""
    queue.ABANDONED_SECONDS = 0


forks = []
os.register_at_fork(after_in_child=age_the_worker, after_in_parent=lambda: forks.append(1))
scheduler = Mock()
scheduler.allow.return_value = scheduler.release.return_value = api.httpx.codes.OK
granted = api.ScheduleResponse(idle=True, nvidiaIndex=0, nvidiaUUID="", allowToken="")
spent = api.QuotaInfos(left=2, wait=timedelta(minutes=5))
scheduler.schedule.return_value = granted, api.ScheduleMetadata()
spaces.zero.client.api_client = lambda: scheduler
spaces.zero.client.utils.self_cgroup_device_path = str
spaces.zero.client._get_token_and_payload = lambda headers: ("a visitor's token", {})
spaces.zero.torch.init, spaces.zero.torch.move = str, move_to_the_cpu

site = Site(ServerConfig(model=sys.argv[1], data_dir=sys.argv[2]))
build_page(site)
network = site.manager.get().backend.family.model
picture = site.recent.add_picture(random_picture())
values = site.first | FIELDS | {"ask.picture": picture, "caption.picture": picture}
forks.clear()
asked = run("ask").value
report = {
    "devices": sorted({weight.device.type for weight in network.parameters()}),
    "touched_cuda": torch.cuda.is_initialized(),
    "tokens": asked.contrasted.tokens,
    "seconds": scheduler.schedule.call_args.kwargs["duration_seconds"],
}
values["cases.shown"], _ = VisitorStore(site.visitors / VISITOR).save(asked)
panels = [name.removesuffix(".start") for name in site.actions if name.endswith(".start")]
report["endings"] = {panel: ending(run(panel)) for panel in panels}
report["endings"]["beams"] = ending(run("caption", {"caption.beams": 2, "caption.variants": ["base"]}))
try:  # the page would refuse an empty question itself, so this one goes straight to the worker
    list(
        site.manager.run(None, None, jobs.ask, jobs.AskInputs(asked.image, "", None, asked.settings), "plain")
    )
except VlmcdError as error:
    report["refused"] = str(error)
report["workers"] = len(forks)
scheduler.schedule.return_value = spent, api.ScheduleMetadata()
report["spent"] = ending(run("ask"))
print(json.dumps(report))
