import errno
import io
import json
import os
import resource
import signal
import zipfile
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

import vlmcd
from tests.conftest import random_picture
from tests.saved import ASK_FILE, CAPTION_FILE, assert_within, edited, members, zipped
from vlmcd import VlmcdError
from vlmcd.cases import file
from vlmcd.cases.annotate import annotate, file_stem
from vlmcd.cases.file import case_bytes, read_case
from vlmcd.methods.table import METHODS
from vlmcd.render.export import export_bytes
from vlmcd.render.saved import render_saved


def test_format_1_still_opens():
    asked, captioned = vlmcd.open_case(ASK_FILE), vlmcd.open_case(CAPTION_FILE)
    assert (asked.title, asked.tags, asked.truth) == ("An answer", ("old", "tiny"), "yes")
    assert (asked.question, asked.selected, asked.contrasted.tokens) == ("Is it red?", "color", [70, 73, 293])
    assert [view.name for view in asked.views] == ["original", "color", "crop"]
    assert asked.image.size == captioned.image.size == (16, 12)
    assert (captioned.captions["base"].tokens, captioned.objects) == ([50, 282, 22, 231], ("cat",))


@pytest.mark.parametrize("path", sorted(ASK_FILE.parent.glob("*-2.zip")), ids=lambda path: path.stem)
def test_a_case_of_format_2_opens_whole(path):
    case = vlmcd.open_case(path)
    old = json.loads(members(path)["case.json"])
    new = json.loads(members(io.BytesIO(case_bytes(case)))["case.json"])
    assert (old["format_version"], new["format_version"]) == (2, 3)
    assert_within(old["case"], new["case"])
    assert read_case(case_bytes(case), "case.zip") == case
    assert "vl-case" in render_saved(case)


def test_format_2_keeps_marks_maps_claims_and_revisions():
    asked, captioned = (vlmcd.open_case(ASK_FILE.with_name(f"{kind}-2.zip")) for kind in ("ask", "caption"))
    assert asked.annotations.keys() >= {"title", "notes", "tags", "credit", "truth", "marks in plain"}
    (found,) = asked.contrasted.maps
    assert found.text == "cat" and found.attention and found.hidden
    assert [claim.text for claim in captioned.captions["base"].claims] == ["cat", "table"]
    assert [(each.at, each.note) for each in captioned.captions["base-again"].revisions] == [
        (13, "Once more.")
    ]


@pytest.mark.parametrize(
    ("precision", "arithmetic", "caveat"),
    [
        ("auto", "float32", ""),
        ("fast", "bfloat16", ""),
        ("auto", "int8 encoder, float16 language weights", "at precision auto"),
        ("auto", "bfloat16, NF4 language weights", "quantised to fit"),
        ("8bit", "float32, int8 language weights", "at precision auto"),
    ],
)
def test_an_old_case_learns_whether_it_is_approximate(precision, arithmetic, caveat):
    data = edited(ASK_FILE, lambda d: d["case"]["model"].update(precision=precision, arithmetic=arithmetic))
    model = read_case(data, "case.zip").model
    assert model.approximate == bool(caveat) == bool(model.caveat) == model.label.startswith("approximate")
    assert caveat in model.caveat and arithmetic in model.label


def test_an_old_case_opens_after_its_method_is_renamed(plugins):
    before = vlmcd.open_case(ASK_FILE), vlmcd.open_case(CAPTION_FILE)
    METHODS.clear()
    assert (vlmcd.open_case(ASK_FILE), vlmcd.open_case(CAPTION_FILE)) == before


def test_both_kinds_come_back_as_they_were(tiny, photo, tmp_path):
    for case in tiny.ask(photo, "猫 🐈?", max_new_tokens=5), tiny.caption(photo, max_new_tokens=5):
        noted = annotate(case, "A title", "Two\nlines", "a, b,, a", "yes")
        assert noted.tags == ("a", "b")
        assert vlmcd.open_case(vlmcd.save_case(noted, tmp_path / "new" / f"{case.kind}.zip")) == noted


def test_a_file_holds_json_and_bare_pixels(tiny, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "SecretCamera"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (52.0, 31.0, 12.0)
    random_picture().save(tmp_path / "private-name.jpg", exif=exif)
    case = tiny.ask(tmp_path / "private-name.jpg", "What?", max_new_tokens=1)
    files = members(vlmcd.save_case(case, tmp_path / "case.zip"))
    assert not any(word in data for data in files.values() for word in (b"SecretCamera", b"private-name"))
    assert json.loads(files.pop("case.json"))["case"]["model"]["versions"]["torch"]
    assert len(files) == 9
    for data in files.values():
        picture = Image.open(io.BytesIO(data))
        assert (picture.format, picture.info, dict(picture.getexif())) == ("PNG", {}, {})


def png(size):
    buffer = io.BytesIO()
    Image.new("1", size).save(buffer, "PNG")
    return buffer.getvalue()


def with_member(name, data):
    return zipped(members(ASK_FILE) | {name: data})


BAD_FILES = {
    "empty": (lambda: b"", "is damaged"),
    "cut short": (lambda: ASK_FILE.read_bytes()[:9000], "is damaged"),
    "another zip": (lambda: zipped({"notes.txt": "hello"}), "is damaged"),
    "bad picture": (lambda: with_member("image.png", b"no picture"), "is damaged"),
    "deep JSON": (lambda: with_member("case.json", "[" * 100_000), "is damaged"),
    "half a character": (lambda: edited(ASK_FILE, lambda d: d["case"].update(title="\ud83d")), "is damaged"),
    "newer": (lambda: edited(ASK_FILE, lambda d: d.update(format_version=4, case=0)), "newer vlmcd"),
    "new method": (lambda: edited(ASK_FILE, lambda d: d["case"].update(method="magic")), "is damaged"),
    "up": (lambda: with_member("../left.txt", "x"), "leads out of the zip"),
    "up on Windows": (lambda: with_member("views\\..\\..\\left.txt", "x"), "leads out of the zip"),
    "absolute": (lambda: with_member("/left.txt", "x"), "leads out of the zip"),
    "picture outside": (lambda: edited(ASK_FILE, lambda d: d["case"].update(image=__file__)), "is damaged"),
    "unpacks large": (lambda: with_member("zeros", bytes(file.MAX_BYTES)), "limit of 100 MB"),
    "large JSON": (lambda: with_member("case.json", " " * (file.MAX_DOCUMENT_BYTES + 1)), "limit of 20 MB"),
    "many pixels": (lambda: with_member("image.png", png((8000, 8000))), "limit of 50 megapixels"),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_file_gets_one_sentence_with_its_name(fault, tmp_path):
    make, words = BAD_FILES[fault]
    (tmp_path / "bad.zip").write_bytes(make())
    with pytest.raises(VlmcdError, match=rf"^bad\.zip [^.]*{words}[^.]*\.$"):
        vlmcd.open_case(tmp_path / "bad.zip")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.zip"]


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    with pytest.raises(VlmcdError, match=r"big\.zip does not exist"):
        vlmcd.open_case(tmp_path / "big.zip")
    with (tmp_path / "big.zip").open("wb") as sparse:
        sparse.truncate(file.MAX_BYTES + 1)
    with pytest.raises(VlmcdError, match="limit of 100 MB"):
        vlmcd.open_case(tmp_path / "big.zip")


def opens_and_draws_or_is_refused(data):
    try:
        case = read_case(data, "case.zip")
    except VlmcdError as error:
        assert str(error).endswith(".") and "\n" not in str(error)
        return
    assert "vl-case" in render_saved(case)
    assert export_bytes([case], "csv").data
    assert read_case(case_bytes(case), "again.zip") == case


@given(st.sampled_from([ASK_FILE, CAPTION_FILE]), st.data())
def test_any_damage_to_the_bytes(path, data):
    damaged = bytearray(path.read_bytes())
    place = data.draw(st.integers(-len(damaged), -1))
    damaged[place : place + data.draw(st.integers(0, 4))] = data.draw(st.binary(max_size=4))
    opens_and_draws_or_is_refused(bytes(damaged))


JSON_VALUES = st.sampled_from([None, True, 0, -1, 2, 1e308, 10**30, float("nan"), "", [], {}, [0], [[]]])


@settings(max_examples=300)
@given(
    st.sampled_from([ASK_FILE, CAPTION_FILE]), st.randoms(), JSON_VALUES | st.text(max_size=5), st.booleans()
)
def test_any_change_to_the_json(path, random, value, remove):
    def change(document):
        parent, key = document, "case"
        while isinstance(child := parent[key], dict | list) and child and random.random() < 0.9:
            parent, key = child, random.choice(list(child) if isinstance(child, dict) else range(len(child)))
        if remove:
            del parent[key]
        else:
            parent[key] = value

    opens_and_draws_or_is_refused(edited(path, change))


@given(st.text(st.characters(), max_size=60))
def test_any_title_survives_and_makes_a_plain_file_name(title):
    case = annotate(vlmcd.open_case(CAPTION_FILE), title, title)
    assert read_case(case_bytes(case), "case.zip") == case
    assert file_stem(case).replace("-", "").isalnum() and len(file_stem(case).encode()) < 200


def test_what_could_not_be_opened_again_is_not_saved(tmp_path):
    case = vlmcd.open_case(ASK_FILE)
    for update, words in ({"done": False}, "not finished"), ({"notes": "x" * 10_001}, "limit is 10,000"):
        with pytest.raises(VlmcdError, match=words):
            vlmcd.save_case(case.model_copy(update=update), tmp_path / "case.zip")
    assert not list(tmp_path.iterdir())


@contextmanager
def writes_stopping_at(size):
    """The system itself cuts a write short, as on a disk that fills up."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize(("write", "name"), [(vlmcd.save_case, "case.zip"), (vlmcd.export, "case.csv")])
def test_a_full_disk_keeps_the_old_file_and_the_next_save_works(write, name, tmp_path, monkeypatch):
    path, case = tmp_path / name, vlmcd.annotate(vlmcd.open_case(ASK_FILE), credit="Later")
    before = write(case.model_copy(update={"seconds": 9, "credit": "Earlier"}), path).read_bytes()
    with pytest.raises(VlmcdError, match=f"{name} was not saved"), writes_stopping_at(5000):
        write(case, path)

    def failing_with(error):
        def fsync(descriptor):
            raise error

        return fsync

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", failing_with(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))))
        with pytest.raises(VlmcdError, match=f"{name} was not saved: no space left on device."):
            write(case, path)
        patch.setattr(os, "fsync", failing_with(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            write(case, path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before
    assert write(case, path).read_bytes() != before
    assert zipfile.is_zipfile(path) == name.endswith(".zip")
