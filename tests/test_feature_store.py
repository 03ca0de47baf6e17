"""Vision features on disk."""

from concurrent.futures import ThreadPoolExecutor

import diskcache
import pytest
import torch

import vlmcd
from tests.conftest import random_picture
from vlmcd.examples.gallery import example
from vlmcd.methods.views import BLANK
from vlmcd.models.memory import GB
from vlmcd.models.running.feature_store import FeatureStore
from vlmcd.serving.config import ServerConfig
from vlmcd.serving.manager import ModelManager


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("VLMCD_FEATURES_DIR", str(tmp_path / "features"))
    monkeypatch.setenv("VLMCD_FEATURES_GB", "1")
    return tmp_path / "features"


@pytest.fixture
def encoded(tiny, monkeypatch):
    """Grows by one for each view that any tiny model encodes."""
    calls, kind = [], type(tiny.backend.family)
    encode = kind.encode
    monkeypatch.setattr(
        kind, "encode", lambda self, pixels: calls.extend(pixels["pixel_values"]) or encode(self, pixels)
    )
    return calls


def entries(folder):
    with diskcache.Cache(folder) as cache:
        return len(cache)


def ask(tiny, digest="weights", info=None, **settings):
    """As in a new process."""
    tiny.backend.clear_caches()
    with tiny.backend.storing(FeatureStore(info or tiny.info, lambda: digest)):
        case = tiny.ask(random_picture(11), "Which?", max_new_tokens=3, **settings)
    return case.answer, [view.distances for view in case.views]


def test_features_are_found_by_pixels_weights_and_arithmetic(tiny, encoded):
    first = ask(tiny)
    assert ask(tiny) == first and len(encoded) == 8
    ask(tiny, noise_step=10)
    assert len(encoded) == 9
    ask(tiny, "other weights")
    ask(tiny, info=tiny.info.model_copy(update={"arithmetic": "bfloat16"}))
    assert len(encoded) == 9 + 16


def test_damaged_entries_are_replaced(tiny, encoded, folder):
    first = ask(tiny)
    with diskcache.Cache(folder) as cache:
        empty, cut, flipped, *_ = cache
        cache[empty] = b""
        cache[cut] = cache[cut][:-9]
        cache[flipped] = cache[flipped][:-1] + bytes([cache[flipped][-1] ^ 1])
    assert ask(tiny) == ask(tiny) == first and len(encoded) == 8 + 3


def test_a_pickled_entry_is_a_miss_and_is_never_loaded(tiny, folder, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return (tmp_path / "unpickled").mkdir, ()

    with diskcache.Cache(folder) as cache:
        cache["key"] = MakesFolder()
    assert FeatureStore(tiny.info, lambda: "weights").read("key") is None
    assert not (tmp_path / "unpickled").exists()


def test_without_a_folder_or_known_weights_it_only_costs_time(tiny, folder):
    first = ask(tiny, digest="")
    assert not folder.exists()
    folder.write_text("a file is in the way")
    assert ask(tiny) == first
    folder.unlink()
    folder.mkdir()
    (folder / "cache.db").write_text("a damaged index")
    assert ask(tiny) == first


def test_a_bad_bound_is_named(tiny, monkeypatch):
    monkeypatch.setenv("VLMCD_FEATURES_GB", "lots")
    with pytest.raises(vlmcd.VlmcdError, match="VLMCD_FEATURES_GB"):
        ask(tiny)


def run(tiny, numbers):
    """Meets these pictures as an evaluation does, and gives those that it found."""
    store, found = FeatureStore(tiny.info, lambda: "weights"), []
    for number in numbers:
        key = store.key(BLANK, [torch.tensor(number)])
        if stored := store.read(key):
            assert stored[0].unique().tolist() == [number]
            found.append(number)
        else:
            store.write(key, torch.full((210_000,), float(number)), 1.0)
    return found


def test_a_run_that_is_too_large_keeps_its_start_and_a_new_one_makes_room(tiny, folder, monkeypatch):
    monkeypatch.setenv("VLMCD_FEATURES_GB", "0.01")  # a run may fill it with ten entries, and it holds eleven
    assert run(tiny, range(30)) == []
    assert run(tiny, range(30)) == run(tiny, range(30)) == list(range(10))
    run(tiny, [0, 40, 41, 42])
    assert run(tiny, [0, 40, 41, 42, 9, 1]) == [0, 40, 41, 42, 9]
    assert sum(file.stat().st_size for file in folder.rglob("*")) < 0.0102 * GB


def test_stores_at_one_time_share_the_folder(tiny, folder, monkeypatch):
    monkeypatch.setenv("VLMCD_FEATURES_GB", "0.02")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda start: run(tiny, range(start, start + 15)), [0, 0, 5, 5, 20, 30, 20, 0]))
    assert 20 <= entries(folder) <= 23


def test_a_server_keeps_the_examples_and_nothing_of_a_visitor(tiny_folder, folder, encoded):
    manager, cat = (
        ModelManager(ServerConfig(model=str(tiny_folder), precision="full")),
        example("cat.jpg").picture,
    )
    manager.get().ask(random_picture(12), "Which?", max_new_tokens=1)
    assert not folder.exists()
    manager.get().ask(cat, "Which?", views=["own", "flip"], contrast=random_picture(13), max_new_tokens=1)
    assert entries(folder) == 2
    manager.unload()
    encoded.clear()
    manager.get().ask(cat, "What?", "flip", max_new_tokens=1)
    assert not encoded


def test_another_method_on_the_same_photos_encodes_only_for_its_cost(tiny, tmp_path, encoded):
    for seed in range(2):
        random_picture(20 + seed).save(tmp_path / f"{seed}.png")
    (tmp_path / "q.csv").write_text(
        "image,question,answer\n0.png,Is there a dog?,yes\n1.png,Is there a cat?,no\n"
    )

    def encodings(method, cost=False):
        tiny.backend.clear_caches()
        encoded.clear()
        tiny.evaluate(
            "custom", tmp_path / "q.csv", tmp_path / method, methods=[method], cost=cost, max_new_tokens=1
        )
        return len(encoded)

    assert encodings("vscode") == 16
    assert encodings("vcd") == 0
    # One call that is not timed, and both photos for each of two controls and for the two streams of flip.
    assert encodings("flip", cost=True) == 1 + 2 * (1 + 1 + 2)
    assert tiny.backend.store is None
