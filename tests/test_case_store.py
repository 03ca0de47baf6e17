import gc
import os

import pytest

import vlmcd
from tests.saved import ASK_FILE, CAPTION_FILE
from vlmcd import VlmcdError
from vlmcd.cases import store as stores
from vlmcd.cases.annotate import annotate
from vlmcd.cases.store import CaseStore, VisitorStore

ASKED, CAPTIONED = vlmcd.open_case(ASK_FILE), vlmcd.open_case(CAPTION_FILE)


def headings(store, *filters):
    return [entry.heading for entry in store.entries(*filters)[0]]


def test_cases_persist_and_are_listed_filtered_edited_and_deleted(tmp_path):
    first = CaseStore(tmp_path / "cases").add(annotate(ASKED, "../Straße", tags="Week 3"))
    os.utime(tmp_path / "cases" / first, (0, 0))
    store = CaseStore(tmp_path / "cases")
    second = store.add(CAPTIONED)
    assert headings(store) == ["Captions", "../Straße"]
    assert headings(store, "week STRASSE red") == headings(store, "", "ask") == ["../Straße"]
    assert headings(store, "week", "caption") == []
    assert store.open(second) == CAPTIONED
    store.replace(second, annotate(CAPTIONED, "Renamed"))
    store.delete(first)
    assert headings(store) == ["Renamed"]


def test_a_damaged_file_hides_no_other(tmp_path):
    store = CaseStore(tmp_path)
    store.add(ASKED)
    (tmp_path / "bad.zip").write_text("no zip")
    assert headings(store) == ["An answer"]
    assert store.entries()[1] == ["bad.zip is damaged, or is not a vlmcd case."]


def test_visitors_reach_only_their_own_cases_which_leave_with_them():
    mine, theirs = VisitorStore(), VisitorStore()
    name, folder = theirs.add(ASKED), theirs.folder
    assert headings(mine) == []
    for attempt in name, f"../{folder.name}/{name}", str(folder / name):
        for action in mine.open, mine.delete:
            with pytest.raises(VlmcdError, match="no longer there"):
                action(attempt)
    assert headings(theirs) == ["An answer"]
    del theirs
    gc.collect()
    assert not folder.exists()


@pytest.mark.parametrize(
    ("limit", "words"), [("VISITOR_BYTES", "for you"), ("ALL_VISITORS_BYTES", "no room")]
)
def test_a_shared_server_has_limits(monkeypatch, limit, words):
    monkeypatch.setattr(stores, limit, int(1.5 * ASK_FILE.stat().st_size))
    store = VisitorStore()
    name = store.add(ASKED)
    with pytest.raises(VlmcdError, match=words):
        store.add(ASKED)
    store.replace(name, annotate(ASKED, "Renamed"))
    assert headings(store) == ["Renamed"]
