"""Run by `test_zerogpu.py`, in a process of its own: importing `spaces` on ZeroGPU changes all of torch.

The package, its stand-in for CUDA and its forked worker are real. ZeroGPU's scheduler is a mock, and the
worker moves the weights to the CPU, for want of a GPU.
"""

import json
import os
import sys
from datetime import timedelta
from unittest.mock import Mock

import spaces.zero.client
import torch
from spaces.zero import api
from spaces.zero.torch import patching

from tests.conftest import random_picture
from vlmcd import Settings, VlmcdError
from vlmcd.serving import jobs
from vlmcd.serving.config import ServerConfig
from vlmcd.serving.manager import ModelManager
from vlmcd.serving.queue import Client, ModelQueue


def ask(model, *args):
    for case in jobs.ask(model, *args):
        yield os.getpid(), case


def move_to_the_cpu(callback):
    for stand_in, weight in patching.cuda_aliases.items():
        stand_in.data = weight


def outcome(text):
    question = jobs.AskInputs(random_picture(), text, None, Settings(max_new_tokens=3))
    try:
        process, case = queue.wait(lambda: manager.run(None, None, ask, question, "vscode"), Client())
    except VlmcdError as error:
        return str(error)
    return {"forked": process != os.getpid(), "tokens": case.contrasted.tokens, "views": len(case.views)}


scheduler = Mock()
scheduler.allow.return_value = scheduler.release.return_value = api.httpx.codes.OK
granted = api.ScheduleResponse(idle=True, nvidiaIndex=0, nvidiaUUID="", allowToken="")
spent = api.QuotaInfos(left=2, wait=timedelta(minutes=5))
scheduler.schedule.side_effect = [(answer, api.ScheduleMetadata()) for answer in (granted, granted, spent)]
spaces.zero.client.api_client = lambda: scheduler
spaces.zero.client.utils.self_cgroup_device_path = str
spaces.zero.client._get_token_and_payload = lambda headers: ("a visitor's token", {})
spaces.zero.torch.init, spaces.zero.torch.move = str, move_to_the_cpu

manager, queue = ModelManager(ServerConfig(model=sys.argv[1])), ModelQueue(1)
network = manager.get().backend.family.model
report = {
    "devices": sorted({weight.device.type for weight in network.parameters()}),
    "touched_cuda": torch.cuda.is_initialized(),
    "outcomes": [outcome(question) for question in ("Why?", "", "Why?")],
    "seconds": scheduler.schedule.call_args.kwargs["duration_seconds"],
}
print(json.dumps(report))
