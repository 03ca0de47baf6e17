"""What the commands and Python may replace, and what they must leave byte for byte."""

import io
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from PIL import Image

import vlmcd
from tests.conftest import random_picture
from tests.test_commands import run as run
from vlmcd.cases.annotate import annotate
from vlmcd.outputs import check_output, sealed, write_output

CASE = Path(__file__).parent / "cases" / "caption-1.zip"
EXPORTS = Path(__file__).parent / "exports"  # written by version 1, which sealed nothing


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
    vlmcd.save_case(annotate(vlmcd.open_case("link.zip"), title="New"), "link.zip")
    assert vlmcd.open_case("case.zip").title == "New"
    with zipfile.ZipFile("case.zip", "a") as archive:
        archive.writestr("notes.txt", "Mine")
    with pytest.raises(vlmcd.VlmcdError, match="exists"):
        check_output(Path("case.zip"), "case")


def drawn(kind):
    figure, file = Figure((7, 1), dpi=300), io.BytesIO()
    figure.text(0, 0, "The user's own")
    figure.savefig(file, format=kind, metadata={"CreationDate": None} if kind == "pdf" else None)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["html", "tex", "svg", "pdf", "png"])
def test_an_export_is_ours_until_it_is_edited(tmp_path, kind):
    data = {"html": b"<html>a</html>", "tex": b"a & b\n"}.get(kind) or drawn(kind)
    path = write_output(tmp_path / "out", data, kind)
    written = write_output(path, sealed(data, kind), kind).read_bytes()
    assert written == sealed(data, kind)
    if kind == "png":
        Image.open(path).verify()
    for other_kind, contents in [(kind, data), (kind, written.replace(b"a", b"b", 1)), ("case", written)]:
        path.write_bytes(contents)
        with pytest.raises(vlmcd.VlmcdError, match="exists"):
            check_output(path, other_kind)


@pytest.mark.parametrize("kind", ["csv", "pdf", "png"])
def test_an_export_of_version_1_is_replaced(tmp_path, kind):
    path = Path(shutil.copy(EXPORTS / f"version-1.{kind}", tmp_path))
    for _ in range(2):
        vlmcd.export(vlmcd.open_case(CASE), path)
    assert path.stat().st_size
