import sys

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

import vlmcd

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# For several processes that talk to each other, whatever GPUs and network the machine has.
CPU_PROCESSES = {
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "CUDA_VISIBLE_DEVICES": "",
}


def random_picture(seed=0, size=(96, 72)):
    blocks = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize(size, Image.Resampling.BICUBIC)


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    from tests.tiny import smolvlm

    return smolvlm.build(tmp_path_factory.mktemp("models") / "tiny-smolvlm")


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    return vlmcd.load(tiny_folder, precision="full")


@pytest.fixture(scope="session")
def photo(tmp_path_factory):
    path = tmp_path_factory.mktemp("pictures") / "photo.png"
    random_picture().save(path)
    return path


@pytest.fixture
def plugins():
    """Takes back whatever the test registers."""
    from vlmcd.methods import plugins

    tables = plugins.METHODS, plugins.RULES, plugins.RECIPES, plugins.OWN_SETTINGS, plugins._registered
    before = [dict(table) for table in tables]

    def uninstall():
        for table, entries in zip(tables, before, strict=True):
            table.clear()
            table.update(entries)

    yield uninstall
    uninstall()
