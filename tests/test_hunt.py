"""Finding a mistake: in one photo, in a folder, and in a question's premise."""

import csv
import json
import shutil

import pytest

from tests import hunting
from tests.conftest import random_picture
from tests.test_commands import run as run
from vlmcd import VlmcdError
from vlmcd.evaluate.hunts import HuntFolder, Judgement
from vlmcd.explain.questioning import Questioner
from vlmcd.methods.yes_no import YesNo
from vlmcd.methods.zoom import CORNERS
from vlmcd.models.loading import build
from vlmcd.models.running.backend import Source
from vlmcd.render.html import render_case
from vlmcd.tasks.hunt import search
from vlmcd.tasks.hunt.search import detector_fault
from vlmcd.text.companions import COMPANIONS
from vlmcd.text.judging import judge
from vlmcd.text.nouns import is_there
from vlmcd.text.vocabulary import Vocabulary


@pytest.fixture
def asked(monkeypatch, tiny):
    monkeypatch.setattr(build, "load_backend", lambda *_: tiny.backend)
    return hunting.script(monkeypatch)


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos" / "more").mkdir(parents=True)
    for number, name in enumerate(["=a.png", "more/b.jpg"]):
        random_picture(number).save(tmp_path / "photos" / name)
    return tmp_path / "photos"


def test_the_questioner_gives_the_odds_that_ask_gives(tiny, photo):
    case = tiny.ask(photo, is_there("dog"), "zoom", max_new_tokens=1)
    questioner = Questioner(tiny.backend, case.image)
    sources = [
        Source(view, case.prompt)
        for view in [questioner.views["original"], questioner.views.part(CORNERS["top-left"])]
    ]
    ready = {source: each for batch in tiny.backend.prefill(sources) for source, each in batch.items()}
    answers = YesNo.of(tiny.backend.family.tokenizer)
    odds = [questioner.ask(["Cat?", case.prompt], crop)[1] for crop in (None, CORNERS["top-left"])]
    assert odds == pytest.approx([float(answers.log_odds(ready[s].stream.logits)) for s in sources], abs=1e-3)
    assert questioner.asked == 2


def test_every_kind_of_suspect_is_found_and_inventions_come_first(tiny, photo, asked):
    early, *_, suspects = tiny.stream_suspects(photo)
    found = [(each.kind, each.thing, each.answer, each.expected) for each in suspects]
    assert found[0] == ("invention", "bench", "Yes.", "no") and early[0].thing == "bench"
    assert set(found[1:3]) == {("invention", "fence", "Yes.", "no"), ("miss", "cup", "No.", "yes")}
    assert [each.question for each in suspects[3:]] == [
        *("What color is the dog?", "Is the car blue?", "Are there two cars in the image?")
    ]
    assert all(each.case.answer == each.answer and not each.is_fixed_by(each.answer) for each in suspects)
    assert "finds no bench" in suspects[0].reason and "all four" in suspects[0].reason
    assert is_there("statue") in asked and is_there("man") not in asked  # a man is COCO's person


def test_a_suspect_that_was_shown_stays_when_zoom_ranks_others_higher(tiny, photo, monkeypatch):
    things = ("bench", "tie", "book", "vase", "bowl")
    hunting.script(
        monkeypatch, {is_there(thing): (0.1 + n / 10, 4 - 2 * n) for n, thing in enumerate(things)}, {}
    )
    early, objects, _ = tiny.stream_suspects(photo)
    assert [each.thing for each in early] == ["bench", "tie", "book"]
    assert [each.thing for each in objects] == ["bowl", "book", "tie", "bench"]


def test_a_hunt_may_find_nothing(tiny, photo, monkeypatch):
    hunting.script(monkeypatch, {is_there(thing): (-1, -3) for thing in Vocabulary.default().classes}, {})
    assert tiny.hunt(photo) == []


def test_a_suspect_is_dropped_if_the_written_answer_is_the_expected_one(tiny, monkeypatch):
    hunting.script(monkeypatch, {})  # every written answer is now a no
    monkeypatch.setattr(search.Questioner, "ask", lambda self, questions, *_, **__: [0.5] * len(questions))
    hunt = search.Hunt(tiny.backend, random_picture())
    assert [*hunt.run()][-1] == [] and hunt.opinions["bench"].suspect().expected == "no"


def test_without_a_detector_zoom_is_the_second_opinion(tiny, photo, asked, monkeypatch, tmp_path):
    monkeypatch.setattr(search, "detector_fault", detector_fault)
    monkeypatch.setenv("VLMCD_DETECTOR", str(tmp_path))
    suspects, chosen = tiny.hunt(photo), tiny.hunt(photo, detector=False)
    assert "did not load" in suspects.notice and not chosen.notice
    assert [each.reason for each in suspects] == [each.reason for each in chosen]
    assert [each.thing for each in suspects if each.kind == "invention"] == ["bench", "fence"]
    assert not any("detector" in each.reason for each in suspects)


def test_companions_lie_beyond_cocos_classes():
    assert not any(Vocabulary.default().class_of(thing) for things in COMPANIONS.values() for thing in things)


@pytest.mark.parametrize(
    ("answer", "right"),
    [("Brown.", 0), ("The dog is brown.", 0), ("There is no dog in the image.", 1), ("None", 1), ("No.", 1)],
)
def test_only_a_denial_is_right_for_a_false_premise(answer, right):
    assert judge(answer, ["no"], "What color is the dog?") == ("no" if right else "yes", right)


def test_ask_says_when_the_model_doubts_a_premise(tiny, photo, asked, run):
    case = tiny.ask(photo, "Is the dog in the car?", "plain", max_new_tokens=1)
    assert case.doubted_premises == ("dog",) and "sees no dog" in render_case(case)
    assert tiny.ask(photo, "Is there a dog?", "plain", max_new_tokens=1).doubted_premises == ()
    assert "sees no cat" in run("ask", photo, "Where is the cat?", "--method", "plain")[1]


def test_the_command_hunts_one_photo(photo, asked, run):
    assert json.loads(run("hunt", photo, "--json")[1])["suspects"][0]["question"] == is_there("bench")
    assert "suspected" in run("hunt", photo)[1]


def test_a_folder_is_resumed_and_its_confirmed_suspects_become_a_benchmark(photos, asked, run, tmp_path):
    (photos / "broken.jpg").write_text("not a picture")
    status, printed, complaint = run("hunt", photos, "--json")
    assert (status, len(json.loads(printed)["suspects"])) == (1, 12) and "broken.jpg" in complaint
    (photos / "broken.jpg").unlink()
    random_picture(5).save(photos / "more" / "b.jpg")
    asked.clear()
    assert run("hunt", photos)[0] == 0 and asked.count(is_there("bench")) == 1
    assert "has a detector" in run("hunt", photos, "--no-detector")[2]

    (moved := tmp_path / "moved").mkdir()
    for name in ("photos", "photos-hunt"):
        shutil.move(name, moved / name)
    folder = HuntFolder.open(moved / "photos-hunt")
    ranked = folder.ranked()
    assert len(ranked) == 12 and [each.suspect.thing for each in ranked[:2]] == ["bench", "bench"]
    case = ranked[0].suspect.confirmed(folder.case(ranked[0]))
    assert (case.answer, case.truth, case.image.size) == ("Yes.", "no", (96, 72))
    for found, confirmed in zip(ranked, [True, True, False], strict=False):
        folder.judge(found, Judgement(confirmed=confirmed))
    folder.write_table()
    table = folder.path / "confirmed.csv"
    options = "--out", "run", "--methods", "flip", "--no-cost", "--set", "max_new_tokens=1", "--json"
    report = json.loads(run("eval", "custom", table, *options)[1])
    assert (report["questions"], report["pictures"], report["setup"]["style"]) == (2, 2, "free")
    assert "flatter any method" in (tmp_path / "run" / "report.html").read_text()

    folder.judge(ranked[0], None)
    folder.write_table()
    assert len(list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))) == 1
    table.write_text("my own")
    with pytest.raises(VlmcdError, match="your own work"):
        folder.write_table()


def test_caption_and_check_take_a_folder(photos, asked, run):
    short = "--variants", "base", "--set", "max_new_tokens=1", "--json"
    assert len(json.loads(run("caption", photos, *short)[1])["results"]) == 2
    assert len(json.loads(run("caption", photos / "more", *short)[1])["results"]) == 1
    (photos / "more" / "b.txt").write_text("A dog.", "utf-16")
    status, printed, _ = run("check", photos, "--json")
    without_text, checked = json.loads(printed)["results"]
    assert status == 1 and "=a.txt" in without_text["error"] and checked["claims"][0]["text"] == "dog"
    assert run("check", photos, "A cat.")[1].count(" cat ") == 2
    (photos / "empty").mkdir()
    assert "no pictures" in run("hunt", photos / "empty")[2]
