import re
import zipfile

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.conftest import box, bring, download, downloaded_case, open_tab, press, settled, unfold
from tests.saved import ASK_FILE, CAPTION_FILE, saying
from vlmcd.examples import stored_case

pytestmark = pytest.mark.browser

SELECT = """(text, [start, end]) => {
  const node = document.createTreeWalker(text, NodeFilter.SHOW_TEXT).nextNode();
  getSelection().setBaseAndExtent(node, start, node, end);
}"""


def marks(case, name):
    text = case.texts[name]
    return [(text.text[mark.start : mark.end], mark.start, mark.true) for mark in text.marks]


def test_words_are_marked_under_a_result(page):
    tab = open_tab(page, "Caption")
    unfold(page, "Mark words")
    text = tab.locator("[data-text=base]")
    word = text.text_content().split()[1]
    start = text.text_content().index(f" {word}")
    text.evaluate(SELECT, [start, start + 1 + len(word)])
    press(tab, "✗ False")
    expect(tab.locator("#caption-summary [data-name=base] mark.false")).to_contain_text(word)
    assert marks(downloaded_case(settled(page), tab), "base") == [(word, start + 1, False)]
    box(tab, "Words to mark").fill(word)
    press(tab, "Unmark")
    expect(text.locator("mark")).to_have_count(0)


def test_ticked_cases_make_a_figure_with_their_marks(visit, space, tmp_path):
    page = visit(space.url)
    tab = bring(page, ASK_FILE, saying("🦊 A fox and a fox run.", CAPTION_FILE), folder=tmp_path)
    unfold(page, "Mark words")
    tab.locator("[data-text=base]").evaluate(SELECT, [16, 18])  # part of a word, after an emoji of two units
    press(tab, "✓ True")
    expect(tab.locator("#case-shown mark.vl-true")).to_have_text("fox")
    assert marks(downloaded_case(settled(page), tab), "base") == [("fox", 14, True)]

    for tick in tab.get_by_role("checkbox", name="In the figure").all():
        tick.check()
    expect(tab.locator("#figure-controls")).to_contain_text("Figure of 2 cases")
    box(tab, "One column").check()
    box(tab, "Reference caption").fill("Two foxes")
    expect(tab.locator("#figure-preview")).to_contain_text("3.3 ×")
    figure = settled(page).locator("#figure-controls")
    assert Image.open(download(page, figure, "PNG").path()).width == 990
    with zipfile.ZipFile(download(page, figure, "LaTeX").path()) as archive:
        assert archive.read("figure-drawings.pdf").startswith(b"%PDF")
        assert all(words in archive.read("figure.tex") for words in (rb"\vlmcdtrue{fox}", b"Two foxes"))

    page.on("dialog", lambda dialog: dialog.accept())
    press(tab, "Delete")
    expect(figure).to_contain_text("Figure of 1 case")
    expect(box(tab, "Reference caption")).to_have_value("")  # it was the other picture's


def test_a_figure_of_three_cases_fits_a_page_until_that_is_switched_off(visit, space, tmp_path):
    page = visit(space.url)
    tab = bring(page, *map(stored_case, ("ask", "zoom", "caption")), folder=tmp_path)
    for tick in tab.get_by_role("checkbox", name="In the figure").all():
        tick.check()
    size = settled(page).locator("#figure-preview figcaption")
    expect(size).to_contain_text(re.compile(r"7\.0 × [5-8]\.\d inches in print. To fit a page"))
    box(tab, "Fit on one page").uncheck()
    expect(size).to_contain_text(re.compile(r"× 1\d\.\d inches"))
