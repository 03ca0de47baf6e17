"""What the commands and Python may replace, and what they must leave byte for byte."""

import os
import shutil
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

import vlmcd
from tests.conftest import random_picture
from tests.test_commands import run as run
from vlmcd.cases.annotate import annotate
from vlmcd.outputs import check_output, is_replaceable, write_output
from vlmcd.render.export import FORMATS

CASE = Path(__file__).parent / "cases" / "caption-1.zip"
ASKED = CASE.with_name("ask-1.zip")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(vlmcd, "load", lambda *_, **__: pytest.fail("The model was loaded."))
    for number, name in enumerate(["a.jpg", "b.jpg", "c.jpg", "mine.png", "many-2.zip"]):
        random_picture(number).save(name, "PNG" if name.endswith("png") else "JPEG")
    shutil.copy(CASE, "case.zip")
    os.link("case.zip", "linked.zip")
    Path("questions.csv").write_text("image,question,answer\na.jpg,What?,cat\n")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("caption --save a.jpg b.jpg", "--force"),
        ("caption --save a.jpg b.jpg c.jpg", "--force"),
        ("caption --save many.zip a.jpg b.jpg", "many-2.zip exists"),
        ("ask a.jpg What? --save ./a.jpg --force", "is an input"),
        ("ask a.jpg What? --save a.jpg/case.zip", "not a folder"),
        ("ask a.jpg What? --save . --force", "is a folder"),
        ("rerun case.zip --save linked.zip --force", "is an input"),
        ("export case.zip --out mine.png", "--force"),
        ("export case.zip --out questions.csv", "--force"),
        ("coreset custom questions.csv --out questions.csv --force", "is an input"),
        ("coreset custom questions.csv --out case.zip", "--force"),
    ],
)
def test_a_command_refuses_before_the_model_loads(run, folder, command, words):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, _, message = run(*command.split())
    assert status == 1 and words in message and message.count("\n") == 1
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_force_replaces_a_foreign_file(run, folder):
    assert run("export", "case.zip", "--out", "questions.csv", "--force")[0] == 0
    assert "token_id" in Path("questions.csv").read_text()
    with pytest.raises(vlmcd.VlmcdError, match="force=True"):
        vlmcd.save_case(vlmcd.open_case(CASE), "a.jpg")
    assert vlmcd.open_case(vlmcd.save_case(vlmcd.open_case(CASE), "a.jpg", force=True))


def test_a_case_is_saved_over_itself_unless_the_user_added_to_it(folder):
    Path("link.zip").symlink_to("case.zip")
    for title in ("New", "Newer"):
        vlmcd.save_case(annotate(vlmcd.open_case("link.zip"), title=title), "link.zip")
        assert vlmcd.open_case("case.zip").title == title
    with zipfile.ZipFile("case.zip", "a") as archive:
        archive.writestr("notes.txt", "Mine")
    with pytest.raises(vlmcd.VlmcdError, match="exists"):
        vlmcd.save_case(vlmcd.open_case("case.zip"), "case.zip")


def test_another_case_is_replaced_only_if_nothing_in_it_was_typed(folder):
    plain = vlmcd.open_case(CASE).model_copy(update={"title": "", "notes": "", "tags": (), "objects": None})
    other = plain.model_copy(update={"created": datetime.now(UTC)})
    for _ in range(2):
        vlmcd.save_case(plain, "plain.zip")
        vlmcd.save_case(other, "plain.zip")
    edits = {"title": "Mine", "notes": "Mine", "tags": "mine", "credit": "Me", "objects": "cat"}
    annotated = [annotate(plain, **{name: value}) for name, value in edits.items()]
    annotated += [vlmcd.mark(plain, (0, 1), False, "base"), annotate(vlmcd.open_case(ASKED), truth="yes")]
    for case in annotated:
        before = vlmcd.save_case(case, "typed.zip", force=True).read_bytes()
        for loses_it in (other, plain):
            with pytest.raises(vlmcd.VlmcdError, match="exists"):
                vlmcd.save_case(loses_it, "typed.zip")
        with pytest.raises(vlmcd.VlmcdError, match="exists"):
            check_output(Path("typed.zip"), "case")
        assert Path("typed.zip").read_bytes() == before


@pytest.mark.parametrize("kind", FORMATS)
def test_an_export_is_replaced_until_it_is_edited(tmp_path, kind):
    case, path = vlmcd.open_case(CASE), tmp_path / f"out.{kind}"
    options = {} if kind in ("csv", "html") else {"panels": "picture"}
    for _ in range(2):
        written = vlmcd.export(case, path, **options).read_bytes()
    with pytest.raises(vlmcd.VlmcdError, match="exists"):
        vlmcd.save_case(case, path)
    edited = written.replace(b"\r\n", b",my column\r\n") if kind == "csv" else written + b"\n"
    path.write_bytes(edited)
    with pytest.raises(vlmcd.VlmcdError, match="exists"):
        vlmcd.export(case, path, **options)
    assert path.read_bytes() == edited


@pytest.mark.parametrize(("kind", "field"), [("html", "notes"), ("csv", "title"), ("svg", "title")])
def test_an_export_is_not_replaced_by_one_that_lacks_its_typed_text(tmp_path, kind, field):
    case, path = vlmcd.open_case(CASE), tmp_path / f"out.{kind}"
    options = {"panels": "picture"} if kind == "svg" else {}
    mine = annotate(case, **{field: "My own words"})
    vlmcd.export(mine, path, **options)
    written = vlmcd.export([mine, case], path, **options).read_bytes()
    with pytest.raises(vlmcd.VlmcdError, match="exists"):
        vlmcd.export(case, path, **options)
    assert path.read_bytes() == written


def test_a_script_that_annotates_and_saves_can_run_twice(tmp_path):
    for _ in range(2):
        case = vlmcd.open_case(ASKED).model_copy(update={"created": datetime.now(UTC)})
        assert (
            vlmcd.open_case(vlmcd.save_case(annotate(case, "Mine"), tmp_path / "a.zip")).created
            == case.created
        )


def test_save_on_the_command_line_keeps_a_case_with_a_title_and_notes(run, folder):
    before = vlmcd.save_case(annotate(vlmcd.open_case(CASE), "Mine", "My notes"), "mine.zip").read_bytes()
    for command in ("ask a.jpg What?", "caption a.jpg", "rerun case.zip"):
        status, _, message = run(*command.split(), "--save", "mine.zip")
        assert status == 1 and "--force" in message and Path("mine.zip").read_bytes() == before


def test_a_folder_with_its_own_receipts_can_be_moved(tmp_path):
    write_output(tmp_path / "a" / "rows.csv", [b"one,", b"two"], "csv", receipts=tmp_path / "a" / ".receipts")
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert is_replaceable(moved / "rows.csv", "csv", moved / ".receipts")
    (moved / "rows.csv").chmod(0o444)
    assert not is_replaceable(moved / "rows.csv", "csv", moved / ".receipts")
