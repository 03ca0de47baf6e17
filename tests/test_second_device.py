"""Logits stay on a GPU, so nothing that reads them may assume the CPU."""

import re
from dataclasses import replace

import pytest
import torch

import vlmcd
from tests.conftest import random_picture
from tests.second_device import DEVICE, WAITING, SecondDevice, put_there
from tests.tiny import blip, llava, qwen
from vlmcd.adapters.format import Recipe
from vlmcd.methods.table import METHODS
from vlmcd.models.running import cuda_graphs
from vlmcd.models.running.policy import fast_policy
from vlmcd.tasks.train.trainer import Trainer

PICTURE, QUESTION = random_picture(size=(112, 84)), "Is there a dog?"
BUILDERS = {
    "llava": llava.build,
    "next": llava.build_next,
    "qwen3": lambda folder: qwen.build(folder, kind="Qwen3VL"),
    "t5": blip.build_t5,
}


def moved(folder):
    model = vlmcd.load(folder, precision="full", device="cpu")
    family = model.backend.family
    for tensor in (*family.model.parameters(), *family.model.buffers()):
        put_there(tensor)
    model.backend.policy = replace(fast_policy(family), pictures=2)
    return model


@pytest.fixture(scope="module")
def model(tiny_folder):
    return moved(tiny_folder)


@pytest.fixture(autouse=True)
def device(model):
    with SecondDevice() as mode:
        yield mode


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if not method.revise])
def test_every_method_answers(model, method):
    settings = {"boxes": [(0, 0, 0.5, 0.5)], "sample": True, "repetition_penalty": 1.2, "no_repeat_ngram": 2}
    assert model.ask(PICTURE, QUESTION, method, max_new_tokens=3, **settings).done


@pytest.mark.parametrize("explore", ["sampling", "contrastive-search"])
def test_training_and_captions(model, tmp_path, monkeypatch, explore):
    monkeypatch.setattr(model.backend.family, "end_tokens", list(range(40, 340, 3)))
    for seed in range(2):
        random_picture(seed).save(tmp_path / f"{seed}.png")
    recipe = Recipe(batch_size=2, max_steps=1, max_new_tokens=8, explore=explore)
    adapter = Trainer(model.backend, tmp_path, tmp_path / "out", recipe).run().adapter
    assert model.caption(
        PICTURE, ["base", "blocked", "debiased"], adapter=adapter, beams=2, max_new_tokens=4
    ).done


@pytest.mark.parametrize("name", BUILDERS)
def test_other_families(name, tmp_path):
    model = moved(BUILDERS[name](tmp_path))
    assert all(
        case.done for case in model.compare(PICTURE, QUESTION, ["vcd", "icd", "m3id"], max_new_tokens=3)
    )
    assert model.backend.family.decoder.embed([1]).device == DEVICE


@pytest.mark.parametrize("settings", [{}, {"sample": True, "no_repeat_ngram": 1}])
def test_between_two_replays_there_is_one_wait_and_little_work_after_it(model, device, monkeypatch, settings):
    """The operations before the wait are queued while the GPU still computes, so they cost no time."""
    monkeypatch.setattr(cuda_graphs.EagerStep, "start", lambda _: device.log.append("start"))
    monkeypatch.setattr(
        cuda_graphs.EagerStep, "result", lambda self: (self.step(), device.log.append("result"))[0]
    )
    case = model.ask(PICTURE, QUESTION, "flip", max_new_tokens=6, **settings)
    assert len(case.contrasted.tokens) == len(case.plain.tokens) == 6
    gaps = [gap.split() for gap in re.findall("result (.*?) start", " ".join(device.log))]
    assert [[name for name in gap if name in WAITING] for gap in gaps] == [["tolist"]] * 4
    steady = [gap for gap in gaps if gap[gap.index("tolist") + 1 :] == ["copy_"]]
    assert len(steady) >= 3, "only the step at which the two texts part may copy rows"
    assert max(map(len, steady)) <= 75


def test_the_stand_in_refuses_what_a_gpu_does(model):
    there = model.backend.family.decoder.embed([1])[0]
    for mistake in (
        lambda: there + torch.ones(len(there)),
        there.numpy,
        lambda: torch.ones(40)[there.argsort()],
    ):
        with pytest.raises(AssertionError):
            mistake()
    assert (there.cpu() + torch.ones(len(there))).numpy().any()


def test_maps_scores_and_checks(model):
    assert model.look(PICTURE, QUESTION).shape == model.look(PICTURE, QUESTION, "dog", text="a dog").shape
    assert len(model.score(PICTURE, "a red dog")) == 3
    assert [claim.text for claim in model.check(PICTURE, "A dog.")] == ["dog"]
