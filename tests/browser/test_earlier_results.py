"""No result is shown as current beside other inputs than its own."""

import re

import pytest
from playwright.sync_api import expect

import vlmcd
from tests.browser.conftest import (
    SHORT,
    answers,
    ask,
    box,
    downloaded_case,
    finished,
    holding,
    is_earlier,
    open_tab,
    press,
    settled,
    shorten,
    unfold,
    upload,
    written,
)
from vlmcd.examples import stored_case

pytestmark = pytest.mark.browser

ALPHA, QUESTION = "Contrast strength α", stored_case("ask").question


def fresh(model, photo, method="vscode", **settings):
    case = model.ask(photo, QUESTION, method, style="yes-no", **SHORT, **settings)
    return [case.plain_answer, case.answer]


def captioning(page, photo, adapter):
    tab = open_tab(shorten(page), "Caption")
    upload(page, "caption", photo)
    unfold(tab, "Settings", "Your own adapter")
    tab.get_by_label("Or a folder").fill(str(adapter.folder))
    press(tab, "Caption")
    finished(page, "caption")
    return tab


def test_a_slider_a_stop_or_a_fault_never_passes_one_photos_result_for_anothers(
    page, server, tiny, photos, adapter
):
    def assert_earlier(panel):
        expect(settled(page).locator(f"#{panel}-status")).to_contain_text("earlier, as the picture")
        assert is_earlier(page, panel)

    upload(shorten(page), "ask", photos[0])
    with holding(server, "writing"):
        press(page, "Ask")
        expect(page.locator("#ask-status")).to_contain_text("Writing")
        upload(page, "ask", photos[1])
        assert is_earlier(page, "ask")
    assert_earlier("ask")
    unfold(page, "Settings")
    box(page, ALPHA).fill("2")
    assert_earlier("ask")
    press(page.locator("#ask .top"), "Stop")
    assert_earlier("ask")
    ask(page, " ")
    expect(page.locator("#ask-status")).to_contain_text("is empty")
    assert is_earlier(page, "ask") and answers(page) == fresh(tiny, photos[0])

    tab = captioning(page, photos[0], adapter)
    first = written(page)
    box(tab, "Add an object").fill("dog")
    box(tab, "Add an object").press("Enter")
    expect(box(tab, "dog is there")).to_have_attribute("aria-pressed", "true")
    upload(page, "caption", photos[1])
    box(tab, "Training stage").press("Home")
    assert_earlier("caption")
    assert written(page) == first
    with holding(server, "writing"):
        press(tab, "Caption")
        expect(tab.locator("#caption-status")).to_contain_text("Writing")
        upload(page, "caption", photos[2])
    assert_earlier("caption")
    case = downloaded_case(page, tab)
    assert (case.image, case.objects) == (vlmcd.images.load_image(photos[1]), None)


def test_a_slider_or_a_card_during_a_run_brings_all_of_it_up_to_date(page, server, tiny, photos):
    photo = photos[5]  # one that the server has not read yet
    unfold(page, "Settings")
    with holding(server, "looking"):
        upload(shorten(page), "ask", photo)
        press(page, "Ask")
        expect(page.locator("#ask-cards .pending").first).to_be_visible()
        box(page, ALPHA).fill("4")
    finished(page, "ask")
    assert answers(page) == fresh(tiny, photo, alpha=4)
    expect(page.locator("#ask-details")).to_contain_text("5 × original − 4 × selected")

    other = page.locator("#ask-cards .vl-card:has(button)").first.get_attribute("data-name")
    with holding(server, "writing"):
        press(page, "Ask")
        expect(page.locator("#ask-status")).to_contain_text("Writing")
        press(page, f"Contrast with {other}")
        box(page, "Distance").select_option("KL")
    finished(page, "ask")
    assert answers(page) == fresh(tiny, photo, other, alpha=4, distance="kl")
    expect(page.locator("#ask-cards .selected")).to_have_attribute("data-name", other)
    expect(page.locator("#ask-cards .selected .vl-distance")).to_contain_text("KL")
    expect(page.locator("#ask .vl-sentence")).to_contain_text(f"altered picture “{other}”")


def test_the_chosen_stage_holds_for_the_next_captions_and_after_a_change_of_model(page, tiny, photo, adapter):
    tab = open_tab(page, "Caption")
    box(tab, "Training stage").press("Home")  # of the stored run's model, which is not this server's
    finished(page, "caption")

    captioning(page, photo, adapter)
    earliest = adapter.stages()[0]
    box(tab, "Asked for detail").check()
    press(tab, "Caption")
    finished(page, "caption")
    expect(tab.locator("[data-name=debiased]")).to_contain_text(f"step {earliest.info.step}")
    assert (
        written(page)["debiased"]
        == tiny.caption(photo, "debiased", adapter=earliest, **SHORT).texts["debiased"].text
    )
    box(tab, "Training stage").press("End")
    finished(page, "caption")
    expect(tab.locator("[data-name=debiased]")).to_contain_text(f"step {adapter.info.step}")


def test_a_truth_a_title_and_a_comparison_stay_with_their_own_result(visit):
    page = shorten(visit(permissions=["clipboard-read", "clipboard-write"]))
    tab, truth, marks = page.locator("#ask"), box(page, "True answer"), page.locator("#ask-summary .vl-mark")
    unfold(page, "Compare methods")
    press(tab, "Compare")
    finished(page, "compare")
    box(tab, "Title").fill("Open eyes")
    press(tab, "Pin")
    press(settled(page).locator("#ask"), "Compare with pinned")
    expect(tab.locator(".vl-pair")).to_be_visible()

    box(page, "Question").fill("Are her eyes shut?")
    expect(truth).to_have_value("")
    page.evaluate("navigator.clipboard.writeText('Is she asleep?')")
    box(page, "Question").press("Control+a")
    box(page, "Question").press("Control+v")
    truth.fill("no")
    expect(settled(page).locator("#ask-cards")).to_contain_text("True answer yes")
    expect(marks).to_have_text(["✗ wrong", "✓ right"])
    assert is_earlier(page, "ask") and is_earlier(page, "compare")
    assert downloaded_case(page, tab).truth == "yes"

    ask(page, "Is she awake?")
    finished(page, "ask")
    expect(marks).to_have_count(0)
    expect(tab.locator(".vl-pair")).to_have_count(0)
    case = downloaded_case(page, tab)
    assert (case.truth, case.title) == ("", "")
    cases = open_tab(page, "Cases")
    cases.get_by_role("button", name="Open eyes").first.click()
    assert downloaded_case(settled(page), cases).truth == "yes"


def test_a_lesson_opens_with_its_sliders_and_its_view(page):
    learn = open_tab(page, "Learn")
    learn.get_by_role("button", name="Subtraction").click()
    answer = learn.locator(".contrasted .vl-said")
    stored = stored_case("subtraction")
    expect(answer).to_have_text(stored.contrasted.steps[0].text)
    learn.get_by_role("slider", name="Strength α").press("Home")
    expect(answer).to_have_text(stored.plain.steps[0].text)
    learn.get_by_role("slider", name="Cutoff β").fill("0.9")
    expect(learn.locator(".vl-sums")).to_contain_text("cut off")
    press(learn, "Open this in Ask")
    expect(page.locator("#ask-details")).to_contain_text("1 × original − 0 × selected")
    finished(page, "ask")
    case = downloaded_case(page, page.locator("#ask"))
    assert (case.question, case.settings.alpha, case.settings.beta) == (
        stored.question,
        0,
        0.9,
    )

    open_tab(page, "Learn").get_by_role("button", name="When it hurts").click()
    other = next(view for view in stored_case("worse").contrasts if view != stored_case("worse").selected)
    learn.get_by_role("radio", name=other).check()
    press(learn, "Open this in Ask")
    expect(box(page, "Method")).to_have_value(other)
    finished(page, "ask")
    expect(page.locator("#ask-cards .selected")).to_have_attribute("data-name", other)


def test_the_model_precision_and_method_on_show_are_those_that_run(page, second, photo):
    upload(shorten(page), "ask", photo)
    models = open_tab(page, "Models")
    other, yours = box(models, "Another model"), models.locator("li[aria-current] h3")
    other.fill(str(second))
    other.press("Enter")
    expect(yours).to_have_text("second-model")
    other.fill("")
    other.press("Enter")
    expect(page.get_by_text("Type a Hub id or a folder first.")).to_be_visible()
    box(models, "half").check()
    page.reload()
    expect(yours).to_have_text("second-model")
    expect(box(models, "half")).to_be_checked()

    tab = open_tab(page, "Ask")
    tab.locator(".vl-said").first.click(position={"x": 5, "y": 15})  # asks why another model wrote that
    expect(tab.locator("#ask-why")).to_contain_text(re.compile("run it again first|press Ask first"))
    press(tab, "Ask")
    finished(page, "ask")
    expect(tab.locator("#ask-why")).not_to_contain_text(re.compile("run it again first|press Ask first"))
    card = page.locator("#ask-cards .vl-card:has(button)").first
    view = card.get_attribute("data-name")
    card.get_by_role("button").click()
    finished(page, "ask")
    case = downloaded_case(page, tab)
    assert (case.model.id, case.model.precision, case.method) == ("second-model", "half", view)
    expect(box(tab, "Method")).to_have_value(view)
    box(open_tab(page, "Models"), "full").check()
    expect(open_tab(page, "Ask").locator("#ask-status")).to_contain_text("earlier, as the precision changed")
