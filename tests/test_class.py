"""A server for a class: its photos, handing in, and who sees which cases."""

import base64
import csv
import io
import stat

import pytest

from tests.conftest import random_picture
from vlmcd import Settings, VlmcdError, annotate
from vlmcd.examples import stored_case
from vlmcd.serving import jobs
from vlmcd.serving.class_photos import read_class_photos
from vlmcd.serving.config import ServerConfig
from vlmcd.serving.manager import ModelManager
from vlmcd.serving.queue import Client
from vlmcd.ui.page import build_page
from vlmcd.ui.routes import Call, answer
from vlmcd.ui.site import Site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(ServerConfig(classroom="Week 3", data_dir=tmp_path_factory.mktemp("data")))
    build_page(site)
    return site


def call(site, person, path, values=None):
    sent = Call(key=person * 32, values=site.first | (values or {}))
    return answer(site, *path.split("/"), sent, Client())


def test_class_photos_are_encoded_once_even_over_a_restart(tiny_folder, tmp_path, monkeypatch, caplog):
    def views_encoded(picture):
        manager, calls = ModelManager(ServerConfig(model=str(tiny_folder), precision="full"), photos), []
        with manager.get().backend.family.encoder.register_forward_hook(lambda *_: calls.append(1)):
            list(manager.run(None, None, jobs.look_ahead, picture, Settings()))
            before_the_question = len(calls)
            manager.get().ask(picture, "Why?", max_new_tokens=1)
        assert len(calls) == before_the_question
        return len(calls)

    monkeypatch.setenv("VLMCD_FEATURES_DIR", str(tmp_path / "features"))
    monkeypatch.setenv("VLMCD_FEATURES_GB", "1")
    (tmp_path / "broken.jpg").write_bytes(b"no picture")
    with pytest.raises(VlmcdError, match="no readable pictures"):
        read_class_photos(tmp_path)
    random_picture(1).save(tmp_path / "room.png")
    photos = read_class_photos(tmp_path)
    assert [photo.title for photo in photos] == ["room"] and "broken.jpg" in caplog.text
    assert [views_encoded(photos[0].picture) for _ in range(2)] == [8, 0]
    assert [views_encoded(random_picture(2)) for _ in range(2)] == [8, 8]  # a visitor's is never stored


def test_only_the_teacher_and_its_student_reach_a_case(site):
    teacher = {"class.key": site.hand_ins.teacher_key}
    assert "Type your name" in call(site, "a", "do/ask-save.hand_in")["warnings"][0]
    for person, name in ("a", "Student A"), ("a", "Student A"), ("b", "=Student B"):
        assert "Handed in" in call(site, person, "do/ask-save.hand_in", {"author": name})["message"]
    site.hand_ins.add("c", annotate(stored_case("worse"), author="Student C", notes="Line 1\nLine 2"))
    site.hand_ins.add("c", annotate(stored_case("caption"), author="Student C"))
    first, *_ = site.hand_ins.all()

    for key in "", "0" * 32, "é":
        other = {"class.key": key, "class.chosen": first.file}
        gallery = call(site, "b", "draw/class", other)["parts"]["gallery"]
        assert "Student B" in gallery and "Student A" not in gallery
        assert call(site, "b", "draw/class-detail", other)["parts"] == {"case": ""}
        for action in "open", "remove":
            assert "no longer there" in call(site, "b", f"do/class.{action}", other)["warnings"][0]
        assert b"Student A" not in base64.b64decode(call(site, "b", "do/class.table", other)["download"][1])

    table = base64.b64decode(call(site, "t", "do/class.table", teacher)["download"][1]).decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(table)))
    assert [(row["author"], row["outcome"]) for row in rows] == [
        ("'=Student B", "fixed"),
        ("Student A", "fixed"),
        ("Student C", "broken"),
        ("Student C", "not judged"),
    ]
    worse = stored_case("worse")
    assert (rows[2]["plain_text"], rows[2]["method_text"]) == (worse.plain_answer, worse.answer)
    assert rows[2]["notes"] == "Line 1\nLine 2"
    call(site, "t", "do/class.remove", teacher | {"class.chosen": first.file})
    assert len(site.hand_ins.all()) == 3


def test_the_teachers_key_is_private_and_outlives_a_restart(site):
    assert Site(site.config).hand_ins.teacher_key == site.hand_ins.teacher_key
    assert stat.S_IMODE(site.hand_ins.folder.stat().st_mode) == 0o700
    assert site.hand_ins.teacher_key not in str(site.description())
    with pytest.raises(VlmcdError, match="classroom is not valid"):
        ServerConfig.checked(classroom="../elsewhere")
