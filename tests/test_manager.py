import shutil
import subprocess
import sys
import weakref

import psutil
import pytest

from tests.conftest import random_picture
from vlmcd import VlmcdError
from vlmcd.serving.config import ServerConfig
from vlmcd.serving.manager import ModelManager
from vlmcd.serving.rights import Rights

ROOM_FOR_TWO = 1.8  # gigabytes: a tiny model is counted with the smallest cache


@pytest.fixture(scope="module")
def names(tiny_folder, tmp_path_factory):
    parent = tmp_path_factory.mktemp("copies")
    return [str(shutil.copytree(tiny_folder, parent / name)) for name in "abc"]


@pytest.fixture
def manager(names):
    return ModelManager(ServerConfig(model=names[0], precision="full", memory_budget=ROOM_FOR_TWO))


def loaded(manager):
    return "".join(one.info.id for one in manager.status().loaded)


def touch(manager, *names):
    for name in names:
        manager.get(name)


def ask(model, question):
    for cases in model.stream_answers(random_picture(), question, views=["edge", "noise"], max_new_tokens=3):
        yield cases[0]


def test_importing_the_manager_needs_no_torch():
    code = "import sys, vlmcd.serving.manager; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_least_recently_used_is_evicted(manager, names):
    a, b, c = names
    touch(manager, a, b, a, c)
    assert loaded(manager) == "ac"


@pytest.mark.parametrize("precision", ["auto", "half", "8bit", "4bit"])
def test_unloading_frees_every_layer_even_with_the_model_still_named(manager, precision):
    model = manager.get(precision=precision)
    list(ask(model, "Why?"))
    network = model.backend.family.model
    sessions = [layer.session for layer in network.modules() if hasattr(layer, "session")]
    parts = [weakref.ref(part) for part in (*network.modules(), *network.parameters(), *sessions)]
    parts.append(weakref.ref(model.backend.family.tokenizer))
    del network, sessions
    manager.unload()
    assert not [part for part in parts if part() is not None]


def test_twenty_cycles_end_with_the_memory_of_the_first(manager):
    memory = []
    for _ in range(20):
        list(manager.run(None, "auto", ask, "Why?"))
        manager.unload()
        memory.append(psutil.Process().memory_info().rss)
    assert memory[-1] < 1.1 * memory[0]


def test_visitors_pick_from_the_hosts_list(names, monkeypatch):
    monkeypatch.setenv("VLMCD_ALLOWED_MODELS", f"{names[1]}, owner/other")
    visitor, owner = (Rights(ServerConfig(model=names[0]), is_owner) for is_owner in (False, True))
    assert [visitor.check_model(name) for name in (None, names[1])] == names[:2]
    assert (owner.check_model(names[2]), owner.check_precision("4bit")) == (names[2], "4bit")
    with pytest.raises(VlmcdError, match="does not offer"):
        visitor.check_model(names[2])
    with pytest.raises(VlmcdError, match="precision auto only"):
        visitor.check_precision("4bit")


def test_settings_come_from_flags_and_then_variables(monkeypatch):
    monkeypatch.setenv("VLMCD_PORT", "8000")
    monkeypatch.setenv("VLMCD_LOGIN", "class:a:b")
    config = ServerConfig.checked()
    assert (config.port, config.auth, config.shared) == (8000, ("class", "a:b"), False)
    assert ServerConfig.checked(port="9000").port == 9000
    for flag in ({"login": "secret"}, {"memory_budget": "-1"}, {"precision": "best"}):
        with pytest.raises(VlmcdError, match=f"The setting {next(iter(flag))} is not valid"):
            ServerConfig.checked(**flag)


def test_zerogpu_offers_only_the_model_that_it_started_with(names, monkeypatch):
    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    assert ServerConfig(model=names[0], allowed_models=names[1]).offered_models == (names[0],)
