"""Find a mistake on Ask and in the first lesson, and the review of a folder's hunt. See tests/hunting.py."""

import csv
import shutil

import pytest
from playwright.sync_api import expect

from tests import hunting
from tests.browser.conftest import box, is_earlier, open_tab, press, settled, shorten, unfold, upload
from vlmcd.cli.hunt import hunt_folder

pytestmark = pytest.mark.browser


def test_a_student_finds_opens_and_confirms_a_mistake_in_their_own_photo(visit, space, photos):
    page = shorten(visit(space.url))
    expect(page.locator("#hunt")).to_be_hidden()
    open_tab(page, "Learn").locator("input[type=file]").set_input_files(photos[0])
    cards = page.locator(".vl-suspect")
    expect(cards).to_have_count(6)
    expect(cards.first).to_contain_text("Suspected: invented object")

    page.evaluate("vlmcd.set({'compare.methods': ['plain', 'flip', 'icd']})")
    cards.first.click()
    expect(box(page.locator("#ask"), "Question")).to_have_value("Is there a bench in the image?")
    verdict = page.locator("#suspect-verdict")
    expect(verdict.locator(".vl-fixes li")).to_have_count(2)
    expect(verdict).to_contain_text("would fix")
    expect(box(settled(page).locator("#ask"), "True answer")).to_have_value("")
    press(verdict, "Confirm: the model is wrong")
    expect(cards.first).to_contain_text("Confirmed")
    expect(box(page.locator("#ask"), "True answer")).to_have_value("no")

    cards.nth(1).click()
    expect(cards.nth(1)).to_have_attribute("aria-pressed", "true")
    press(settled(page).locator("#suspect-verdict"), "Reject: it is right")
    expect(cards.nth(1)).to_contain_text("Rejected")
    upload(page, "ask", photos[1])
    assert is_earlier(settled(page), "hunt")
    expect(verdict).to_be_hidden()

    cases = open_tab(page, "Cases")
    expect(cases.locator("#cases-list")).to_contain_text("Is there a bench in the image?")
    unfold(page, "Review a hunt")
    box(page, "Folder of the hunt").fill(str(photos[0].parent))
    press(page, "Open the hunt")
    expect(page.locator(".vl-messages")).to_contain_text("opens no folders")


def test_a_folders_suspects_are_reviewed_with_one_key_each(page, server, tiny, photos, tmp_path, monkeypatch):
    hunting.script(monkeypatch)
    (folder := tmp_path / "photos").mkdir()
    shutil.copy(photos[0], folder)
    hunt_folder(tiny, folder, out := tmp_path / "hunt", detector=True, as_json=True)
    open_tab(page, "Cases")
    unfold(page, "Review a hunt")
    box(page, "Folder of the hunt").fill(str(out))
    box(page, "Folder of the hunt").press("Enter")
    review = page.locator("#review-suspect")
    saved = server.folder / "data" / "cases"
    before = set(saved.glob("*.zip"))
    steps = [("c", 1), ("c", 2), ("ArrowLeft", 3), ("r", 2), ("ArrowRight", 3), ("R", 4)]
    for key, position in steps:
        expect(review).to_contain_text(f"Suspect {position} of 6")
        settled(page).keyboard.press(key)
    expect(review).to_contain_text("3 reviewed, 1 confirmed")
    (row,) = csv.DictReader((out / "confirmed.csv").read_text("utf-8-sig").splitlines())
    assert (row["image"], row["question"], row["answer"]) == (
        "../photos/0.png",
        "Is there a bench in the image?",
        "no",
    )
    (case,) = set(saved.glob("*.zip")) - before
    assert "bench" in case.name
    case.unlink()
