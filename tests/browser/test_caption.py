import pytest
from playwright.sync_api import expect

from tests.browser.conftest import finished, open_tab, unfold, upload
from tests.conftest import random_picture
from vlmcd.adapters.format import INFO_FILE, WEIGHTS_FILE
from vlmcd.examples import stored_case
from vlmcd.render.captions import named_objects

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def adapter(tiny, tmp_path_factory):
    from tests.test_debias import RECIPE

    photos = tmp_path_factory.mktemp("photos")
    for seed in range(7):
        random_picture(seed).save(photos / f"{seed}.png")
    return tiny.debias(photos, tmp_path_factory.mktemp("adapter"), **RECIPE).adapter


def written(tab, name):
    return tab.locator(f"[data-name={name}] .vl-written").text_content()


def test_an_unticked_object_stands_out_as_false(page):
    tab, case = open_tab(page, "Caption"), stored_case("caption")
    expect(tab).to_contain_text("instruction-tuned")
    named = set().union(*(named_objects(caption.text) for caption in case.captions.values()))
    name = min(named & set(case.objects))
    marked = tab.locator(f"mark.false[title='No {name} is in the picture']")
    expect(marked).to_have_count(0)
    tab.get_by_label(name, exact=True).uncheck()
    expect(marked.first).to_be_visible()


def test_baselines_then_an_uploaded_adapter_then_its_stages(page, tiny, photo, adapter):
    tab = open_tab(page, "Caption")
    start = tab.get_by_role("button", name="Caption", exact=True)
    upload(page, "caption", photo)
    tab.get_by_role("checkbox", name="Debiased", exact=True).check()
    start.click()
    finished(page, "caption")
    expect(tab.locator(".vl-caption h3")).to_have_text(["Base", "EOS blocked"])
    expect(tab.locator("#caption-summary code")).to_contain_text("vlmcd debias")

    unfold(page, "Settings", "Your own adapter")
    files = [adapter.folder / INFO_FILE, adapter.folder / WEIGHTS_FILE]
    tab.locator("#caption-settings input[type=file]").set_input_files(files)
    expect(tab.locator("#caption-settings .file-preview .file")).to_have_count(2)
    start.click()
    expect(tab.locator(".vl-caption")).to_have_count(3)
    finished(page, "caption")
    for name, caption in tiny.caption(photo, adapter=adapter).captions.items():
        assert written(tab, name) == caption.text
    expect(tab.locator("#caption-details .scatterlayer .trace")).to_have_count(3)
    expect(tab.locator("#caption-curves .scatterlayer")).to_have_count(4)

    tab.locator("#caption-settings").get_by_role("button", name="Clear").click()
    tab.get_by_label("Or a folder").fill(str(adapter.folder))
    start.click()
    earliest = adapter.stages()[0]
    tab.get_by_label("range slider for Training stage").press("Home")
    expect(tab.locator("[data-name=debiased]")).to_contain_text(f"step {earliest.info.step}")
    finished(page, "caption")
    assert written(tab, "debiased") == tiny.caption(photo, adapter=earliest).captions["debiased"].text
