import pytest
from playwright.sync_api import expect

from tests.browser.conftest import (
    SHORT,
    box,
    finished,
    open_tab,
    press,
    shorten,
    unfold,
    upload,
    written,
)
from vlmcd.adapters.format import INFO_FILE, WEIGHTS_FILE

pytestmark = pytest.mark.browser


def test_baselines_then_an_uploaded_adapter_with_any_method(page, tiny, photo, adapter):
    tab = open_tab(shorten(page), "Caption")
    expect(tab).to_contain_text("instruction-tuned")
    upload(page, "caption", photo)
    press(tab, "Caption")
    finished(page, "caption")
    expect(tab.locator(".vl-caption h3")).to_have_text(["Base", "EOS blocked"])
    expect(tab.locator("#caption-summary code")).to_contain_text("vlmcd debias")

    unfold(tab, "Settings", "Your own adapter", "Captions by any method")
    box(tab.get_by_role("group", name="Debiased caption with"), "VCD").check()
    files = [adapter.folder / INFO_FILE, adapter.folder / WEIGHTS_FILE]
    tab.locator("#adapter-choice input[type=file]").set_input_files(files)
    expect(tab.get_by_text("Your files are in use")).to_be_visible()
    press(tab, "Caption")
    finished(page, "caption")
    case = tiny.caption(photo, ["base", "blocked", "debiased", "debiased-vcd"], adapter=adapter, **SHORT)
    assert written(page) == {name: caption.text for name, caption in case.captions.items()}
    expect(tab.locator("#caption-details .scatterlayer .trace")).to_have_count(4)
    unfold(tab, "How the adapter was trained")
    expect(tab.locator("#caption-curves .scatterlayer")).to_have_count(4)

    press(tab, "Remove them")
    tab.get_by_label("Or a folder").fill("~nosuchuser/x")
    tab.get_by_label("Or a folder").press("Enter")
    expect(tab.locator("#caption-status [role=alert]")).to_contain_text("adapter")
