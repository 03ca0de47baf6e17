"""The disk cache behind open pages."""

import sqlite3
import time

import pytest

import vlmcd
from tests.conftest import random_picture
from tests.saved import ASK_FILE
from vlmcd import VlmcdError
from vlmcd.files import open_disk_cache
from vlmcd.serving import recent
from vlmcd.serving.recent import JobResult, Recent

RESULT = JobResult("1", {"a": [1]}, [vlmcd.open_case(ASK_FILE), {"fault": "No."}])


def test_a_result_outlives_a_restart_and_is_its_visitors_alone(tmp_path):
    Recent(tmp_path).add_result("me", RESULT)
    Recent(tmp_path).sweep()
    assert Recent(tmp_path).result("me", "1") == RESULT
    assert Recent(tmp_path).result("you", "1") is None
    with pytest.raises(VlmcdError, match="no longer on the server"):
        Recent(tmp_path).picture("me/1")
    assert all(path.name.startswith("cache.db") for path in tmp_path.iterdir())  # so every byte is counted


def test_a_result_expires_a_day_after_its_last_use(tmp_path, monkeypatch):
    start = time.time()
    Recent(tmp_path).add_result("me", RESULT)
    for hours, expected in (23, RESULT), (46, RESULT), (71, None):
        monkeypatch.setattr(time, "time", lambda hours=hours: start + 3600 * hours)
        Recent(tmp_path).sweep()
        assert Recent(tmp_path).result("me", "1") == expected


def test_the_oldest_pictures_are_evicted_to_stay_within_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(recent, "MAX_BYTES", 400_000)
    store = Recent(tmp_path)
    names = [store.add_picture(random_picture(seed)) for seed in range(60)]
    store.sweep()
    assert open_disk_cache(tmp_path, 400_000).volume() <= 400_000
    assert Recent(tmp_path).picture(names[-1]).tobytes() == random_picture(59).tobytes()
    with pytest.raises(VlmcdError, match="no longer on the server"):
        Recent(tmp_path).picture(names[0])


def test_a_full_disk_does_not_lose_the_result_in_memory(tmp_path, monkeypatch, caplog):
    def full(*args):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr("diskcache.Cache.set", full)
    store = Recent(tmp_path)
    store.add_result("me", RESULT)
    assert store.result("me", "1") is RESULT and "disk is full" in caplog.text


def test_a_pickle_in_a_disk_cache_is_a_miss(tmp_path):
    cache = open_disk_cache(tmp_path, 10**6)
    cache.set("bytes", b"data")
    cache.set("pickle", ["data"])
    assert [cache.get("bytes"), cache.get("pickle")] == [b"data", None]


def test_a_damaged_disk_cache_gets_one_sentence(tmp_path):
    (tmp_path / "cache.db").write_text("not a database" * 100)
    with pytest.raises(VlmcdError, match="delete that folder"):
        Recent(tmp_path)
