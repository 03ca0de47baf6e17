"""Nothing is marked false that is denied, unjudged or unclear."""

import re

import pytest
from playwright.sync_api import expect

import vlmcd
from tests.browser.conftest import (
    box,
    bring,
    download,
    downloaded_case,
    finished,
    open_tab,
    press,
    settled,
    shorten,
    unfold,
    upload,
)
from tests.saved import ASK_FILE, CAPTION_FILE
from vlmcd.cases.types import Revision

pytestmark = pytest.mark.browser


def rewritten(text, words):
    return text.model_copy(update={"steps": (text.steps[0].model_copy(update={"text": words}),)})


def test_denied_and_unjudged_objects_are_not_false_and_any_can_be_added(visit, space, tmp_path):
    case = vlmcd.open_case(CAPTION_FILE)
    base = rewritten(case.captions["base"], "A dog and a cat sit under a tree. There are no people.")
    case = case.model_copy(update={"captions": {"base": base}, "objects": None})
    page = visit(space.url)
    press(bring(page, case, folder=tmp_path), "Open in Caption")
    tab, false = page.locator("#caption"), page.locator("#caption .vl-written .false")
    press(tab, "dog is there")
    expect(settled(page).locator("#caption .vl-judgement")).to_have_count(2)
    expect(false).to_have_count(0)
    press(tab, "cat is not there")
    for word, name in (("trees", "trees"), ("Woman", "person")):
        box(tab, "Add an object").fill(word)
        box(tab, "Add an object").press("Enter")
        press(tab, f"{name} is not there")
    box(tab, "Add an object").fill("tree")
    box(tab, "Add an object").press("Enter")
    press(tab, "tree is not there")
    expect(false).to_have_text(["cat (not in the picture)", "tree (not in the picture)"])
    case = downloaded_case(page, tab)
    assert (case.objects, case.absent) == (("dog",), ("cat", "person", "tree", "trees"))


def test_a_sentence_is_judged_where_that_is_clear_and_otherwise_by_the_visitor(visit, space, tmp_path):
    case = vlmcd.open_case(ASK_FILE)
    texts = {"plain": "The bus is cream, I think.", "contrasted": "The bus is white."}
    texts = {name: rewritten(getattr(case, name), words) for name, words in texts.items()}
    case = case.model_copy(update=texts | {"question": "What color is the bus?", "truth": "white"})
    page = visit(space.url)
    cases = bring(page, case, folder=tmp_path)
    press(cases, "Open in Ask")
    tab = page.locator("#ask")
    expect(tab.locator(".vl-mark")).to_have_text(["not judged", "✓ right"])
    press(tab, "The plain answer is wrong")
    expect(tab.locator(".vl-outcome")).to_have_text("Fixed")
    press(tab, "Save case")
    open_tab(settled(page), "Cases")
    for query, count in (("still wrong", 0), ("fixed", 1)):
        box(cases, "Filter").fill(query)
        expect(settled(page).locator(".vl-entries li")).to_have_count(count)


def mark_all_of(area, name, button):
    area.locator(f"[data-text={name}]").select_text()
    press(area, button)


def test_a_mark_belongs_to_one_text_of_one_case_and_outlives_a_later_save(visit, space, tmp_path):
    case = vlmcd.open_case(ASK_FILE)
    same = case.with_texts({name: rewritten(text, "No.") for name, text in case.texts.items()})
    same = vlmcd.annotate(same, truth="no")
    page = visit(space.url)
    cases = bring(page, vlmcd.annotate(same, "Theirs"), vlmcd.annotate(same, "Mine"), folder=tmp_path)
    press(cases, "Open in Ask")
    tab = page.locator("#ask")
    unfold(tab, "Mark words")
    mark_all_of(tab, "plain", "✗ False")
    expect(tab.locator("[data-text] mark")).to_have_count(1)
    expect(tab.locator(".vl-outcome")).to_have_text("Still wrong")

    unfold(open_tab(page, "Cases"), "Mark words")
    mark_all_of(cases, case.method, "✓ True")
    expect(cases.locator("[data-text] mark")).to_have_count(2)
    expect(cases.locator(".vl-entries")).not_to_contain_text("Fixed")
    box(open_tab(page, "Ask"), "Notes").fill("Later")
    press(tab, "Save case")
    expect(tab.locator("[data-text] mark")).to_have_count(2)
    saved = downloaded_case(page, open_tab(page, "Cases"))
    assert [mark.true for text in saved.texts.values() for mark in text.marks] == [False, True]
    assert (saved.title, saved.notes) == ("Mine", "Later")
    cases.get_by_role("button", name="Theirs").click()
    expect(cases.locator("[data-text] mark")).to_have_count(0)


def test_a_forced_opening_is_not_the_models_and_stays_with_its_picture(page, photo):
    tab = shorten(page).locator("#ask")
    page.evaluate("vlmcd.set({'ask.opening': 'Yes'})")
    press(tab, "Ask")
    finished(page, "ask")
    expect(tab.locator(".vl-said .vl-forced")).to_have_text(["Yes", "Yes"])
    expect(tab.locator(".vl-sentence")).to_contain_text("“Yes” was forced")
    expect(tab.locator(".vl-outcome, .vl-gain")).to_have_count(0)
    assert b"[forced: Yes]" in download(page, tab, "CSV").path().read_bytes()
    upload(page, "ask", photo)
    assert page.evaluate("vlmcd.get('ask.opening')") == ""


def test_a_false_phrase_is_no_absent_object_and_a_cut_caption_did_not_end_by_itself(visit, space, tmp_path):
    case = vlmcd.open_case(CAPTION_FILE)
    base = rewritten(case.captions["base"], "A cup, and two are blue coffee mugs.")
    end = base.steps[0].model_copy(update={"text": ""})
    struck = tuple(Revision(at=1, struck=words, note="Doubted.") for words in (" I see a cat", " dog"))
    base = base.model_copy(update={"steps": (*base.steps, end), "ended": True, "revisions": struck})
    page = visit(space.url)
    cases = bring(
        page, case.model_copy(update={"captions": {"base": base}, "objects": None}), folder=tmp_path
    )
    unfold(cases, "Mark words")
    box(cases, "Words to mark").fill("two are blue coffee mugs")
    press(cases, "✗ False")
    shown = cases.locator("#case-shown .vl-caption")
    expect(shown.locator("mark.false").last).to_contain_text("marked false")
    expect(shown).not_to_contain_text(re.compile("not in the picture|Ended by itself"))
    expect(shown.locator("del")).to_have_text(["I see a cat", "dog"])
