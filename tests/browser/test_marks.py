"""Nothing is marked false that is denied, unjudged or unclear."""

import pytest
from playwright.sync_api import expect

import vlmcd
from tests.browser.conftest import (
    box,
    bring,
    downloaded_case,
    open_tab,
    press,
    settled,
    unfold,
)
from tests.saved import ASK_FILE, CAPTION_FILE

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
