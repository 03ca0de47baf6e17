"""With a GPU, every other test loads its models there too. These run only there."""

import random
from unittest.mock import patch

import pytest
import torch
import transformers

from tests.conftest import random_picture
from tests.tiny import llava, parts
from vlmcd.cases.types import ModelInfo
from vlmcd.model import Model
from vlmcd.models import devices
from vlmcd.models.families.llava import Llava
from vlmcd.models.loading.planning import measure
from vlmcd.models.memory import estimate
from vlmcd.models.running.backend import Backend
from vlmcd.serving.config import ServerConfig
from vlmcd.serving.manager import ModelManager

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_models_load_on_the_gpu(tiny):
    assert tiny.info.device == tiny.backend.family.model.device.type == "cuda"


def test_a_llava_of_full_size_answers_within_its_estimate():
    config = transformers.LlavaConfig(image_token_index=parts.IMAGE_TOKEN)  # the defaults are the 7B's
    expected = estimate(measure(Llava, config)[0], "half", "cuda")
    if torch.cuda.mem_get_info()[0] < expected.total:
        pytest.skip("needs 22 GB of free GPU memory")
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    with torch.device("cuda"):
        network = transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    family = Llava(network.eval().requires_grad_(False), llava.full_size_processor())
    info = ModelInfo(id="random", family=family.name, precision="half", arithmetic="bfloat16", device="cuda")
    model = Model(Backend(family, info, expected.cache, expected.working))

    for question, method in (("Is there a dog?", "vscode"), ("Is there a cat?", "vscode-e")):
        case = model.ask(random_picture(), question, method, max_new_tokens=16)
        assert len(case.views) == 8 and case.contrasted.tokens
    assert not model.backend.fixed_caches.capturer.failed
    assert torch.cuda.max_memory_allocated() - before == pytest.approx(expected.total, rel=0.15)


def test_two_hundred_mixed_requests_while_two_models_are_loaded_and_unloaded(tiny_folder, tiny, tmp_path):
    """Graphs are freed all the time, and so is unused memory, which the remaining graphs must not read."""
    wide = {"hidden_size": 1024, "intermediate_size": 8192}  # cuBLAS uses its workspace for large products
    with patch.dict(parts.SIZES, wide):
        names = [str(tiny_folder), str(llava.build(tmp_path))]
    manager, chance, first = ModelManager(ServerConfig(precision="half")), random.Random(0), {}
    for _ in range(200):
        request = (
            chance.choice(names),
            chance.choice(["plain", "vcd", "vscode-e"]),
            chance.choice([1, 60, 130]),
        )
        name, method, repeats = request
        model = manager.get(name)
        model.backend.forget_views()
        case = model.ask(random_picture(), "Is there a dog? " * repeats, method, max_new_tokens=8)
        assert first.setdefault(request, case.plain.tokens) == case.plain.tokens
        caches = model.backend.fixed_caches
        assert not caches.capturer.failed
        if (dice := chance.random()) < 0.1:
            manager.unload(name)
        elif dice < 0.3:
            caches.make_room(caches.most_bytes - caches.size() + 1)
        del model, caches
        devices.release()
    torch.cuda.synchronize()
