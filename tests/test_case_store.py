import os
import subprocess
import sys
import time

import pytest

import vlmcd
from tests.saved import ASK_FILE, CAPTION_FILE, saying
from vlmcd import VlmcdError
from vlmcd.cases import store as stores
from vlmcd.cases.annotate import annotate
from vlmcd.cases.edits import edits_of
from vlmcd.cases.store import CaseStore, VisitorStore

ASKED, CAPTIONED = vlmcd.open_case(ASK_FILE), vlmcd.open_case(CAPTION_FILE)


def headings(store, *filters):
    return [each.heading for each in store.listed(*filters)[0]]


def test_cases_persist_and_are_listed_filtered_edited_and_deleted(tmp_path):
    first, _ = CaseStore(tmp_path / "cases").save(annotate(ASKED, "../Straße", tags="Week 3"))
    os.utime(tmp_path / "cases" / first, (0, 0))
    store = CaseStore(tmp_path / "cases")
    second, saved = store.save(CAPTIONED)
    assert headings(store) == ["Captions", "../Straße"]
    assert headings(store, "week STRASSE red") == headings(store, "", "ask") == ["../Straße"]
    assert headings(store, "week", "caption") == []
    assert store.open(second) == saved == CAPTIONED.model_copy(update={"id": saved.id}) and saved.id
    store.save(annotate(CAPTIONED, "Renamed"), second, edits_of(CAPTIONED))
    store.delete(first)
    assert headings(store) == ["Renamed"]


@pytest.mark.parametrize(
    ("theirs", "mine", "kept"),
    [
        ("Old", "Mine", "Mine"),
        ("Old", "", ""),
        ("Theirs", "Old", "Theirs"),
        ("Theirs", "Mine", "Theirs\n\nMine"),
        ("Old, theirs", "Old and mine", "Old, theirs\n\nand mine"),
        ("Same", "Same", "Same"),
    ],
)
def test_a_save_keeps_the_notes_that_were_saved_since_editing_began(tmp_path, theirs, mine, kept):
    store, start = CaseStore(tmp_path), annotate(ASKED, notes="Old")
    name, _ = store.save(annotate(start, notes=theirs))
    store.save(annotate(start, notes=mine), name, edits_of(start))
    assert (store.open(name).notes, len(headings(store))) == (kept, 1)


def test_two_saves_of_one_run_are_two_cases_and_each_is_found_by_its_id(tmp_path):
    store = CaseStore(tmp_path)
    (first, ada), (second, ben) = (store.save(annotate(ASKED, author=name)) for name in ("Ada", "Ben"))
    assert first != second and ada.id != ben.id
    assert store.save(annotate(ada, notes="More"))[0] == first
    assert (store.open(first).notes, store.open(first).views, store.open(second)) == (
        "More",
        ASKED.views,
        ben,
    )
    assert [each.name for each in store.listed("ben")[0]] == [second]


def test_an_import_changes_no_other_case_and_merges_only_exact_copies(tmp_path):
    store = CaseStore(tmp_path)
    name, older = store.save(ASKED)
    _, newer = store.save(annotate(older, "Renamed", truth="no"))
    variations = [older, annotate(newer, notes="Mine"), annotate(newer, author="Ben")]
    variations.append(vlmcd.mark(newer, (0, 1), False, "plain"))
    assert [store.add(case).outcome for case in variations] == ["beside"] * 4
    assert [store.add(case).outcome for case in (*variations, CAPTIONED)] == ["duplicate"] * 4 + ["added"]
    assert store.add(newer) == (name, "duplicate") and store.open(name) == newer
    assert len({each.case.id for each in store.listed()[0]}) == 6


def test_a_save_keeps_the_marks_and_objects_that_were_saved_since_editing_began(tmp_path):
    store = CaseStore(tmp_path)
    start = vlmcd.mark(saying("A dog and a cat sit.", CAPTION_FILE), "sit", True, "base")
    name, _ = store.save(annotate(vlmcd.mark(start, "dog", False, "base"), objects="dog"))
    mine = vlmcd.mark(vlmcd.mark(start, "cat", True, "base"), "sit", None, "base")
    _, saved = store.save(mine, name, edits_of(start))
    assert edits_of(saved)["marks in base"] == [[2, 5, False], [12, 15, True]] and saved.objects == ("dog",)


def test_a_damaged_file_hides_no_other(tmp_path):
    store = CaseStore(tmp_path)
    store.save(ASKED)
    (tmp_path / "bad.zip").write_text("no zip")
    assert headings(store) == ["An answer"]
    assert store.listed()[1] == ["bad.zip is damaged, or is not a vlmcd case."]


def test_visitors_reach_only_their_own_cases_which_go_a_month_after_their_last_visit(tmp_path):
    mine, theirs = VisitorStore(tmp_path / "mine"), VisitorStore(tmp_path / "theirs")
    name, _ = theirs.save(ASKED)
    assert headings(mine) == []
    for attempt in name, f"../theirs/{name}", str(theirs.folder / name):
        for action in mine.open, mine.delete:
            with pytest.raises(VlmcdError, match="no longer there"):
                action(attempt)
    mine.save(ASKED)
    for store in mine, theirs:
        os.utime(store.folder, (0, time.time() - (stores.KEPT_DAYS + 1) * 86400))
    VisitorStore(mine.folder)
    stores.sweep_visitors(tmp_path)
    assert (headings(mine), headings(theirs)) == (["An answer"], [])


@pytest.mark.parametrize(
    ("limit", "words"), [("VISITOR_BYTES", "for you"), ("ALL_VISITORS_BYTES", "no room")]
)
def test_visitors_have_quotas(monkeypatch, tmp_path, limit, words):
    monkeypatch.setattr(stores, limit, int(1.5 * ASK_FILE.stat().st_size))
    store = VisitorStore(tmp_path / "mine")
    name, _ = store.save(ASKED)
    with pytest.raises(VlmcdError, match=words):
        store.save(ASKED.model_copy(update={"question": "Another?"}))
    store.save(annotate(ASKED, "Renamed"), name, edits_of(ASKED))
    assert headings(store) == ["Renamed"]


def test_what_a_killed_save_leaves_counts_against_the_quota_until_it_is_swept(monkeypatch, tmp_path):
    killed_save = (
        "import os, sys, pathlib, vlmcd; from vlmcd.cases.store import VisitorStore; "
        "os.fsync = lambda file: os._exit(9); "
        "VisitorStore(pathlib.Path(sys.argv[1])).save(vlmcd.open_case(sys.argv[2]))"
    )
    assert subprocess.run([sys.executable, "-c", killed_save, tmp_path / "mine", ASK_FILE]).returncode == 9
    (draft,) = (tmp_path / "mine").iterdir()
    monkeypatch.setattr(stores, "ALL_VISITORS_BYTES", int(1.5 * draft.stat().st_size))
    with pytest.raises(VlmcdError, match="no room"):
        VisitorStore(tmp_path / "theirs").save(ASKED)
    stores.sweep_visitors(tmp_path)
    assert not draft.exists() and VisitorStore(tmp_path / "theirs").save(ASKED)
