import pytest
from playwright.sync_api import expect

from tests.browser.conftest import open_tab, settled
from tests.hub import REPO, running
from tests.serving import serving

pytestmark = pytest.mark.browser


def yours(panel):
    return panel.locator("li[aria-current] h3")


def test_a_visitor_loads_and_unloads_a_model_of_their_own(visit, second, tiny_folder):
    panel = open_tab(visit(), "Models")
    expect(panel.get_by_text("Memory in use now")).to_be_visible()
    expect(panel.locator("li", has_text="LLaVA-1.5 13B")).to_contain_text("13.4B parameters")
    other = panel.get_by_placeholder("OWNER/NAME")

    other.fill("<b>no such folder</b>")
    other.press("Enter")
    fault = panel.page.get_by_text("There is no folder called '<b>no such folder</b>'")
    expect(fault).to_be_in_viewport(ratio=1)
    settled(panel.page).reload()
    expect(settled(panel.page).get_by_text("There is no folder called")).to_have_count(0)
    expect(yours(panel)).to_have_text(tiny_folder.name)

    other.fill(str(second))
    other.press("Enter")
    expect(yours(panel)).to_have_text("second-model")
    expect(panel.locator("li[aria-current]")).to_contain_text("Loaded, full")
    expect(yours(open_tab(visit(), "Models"))).to_have_text(tiny_folder.name)

    panel.get_by_role("button", name="Unload second-model").click()
    expect(panel.get_by_role("button", name="Load second-model", exact=True)).to_be_visible()


def test_a_download_shows_progress_and_stops(visit, tiny_folder, tmp_path):
    with running(tiny_folder) as hub:
        variables = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hub"), "HF_TOKEN": ""}
        with serving(tiny_folder, tmp_path, HF_HUB_CACHE=str(tmp_path / "hub"), **variables) as server:
            hub.flowing.clear()
            panel = open_tab(visit(server.url), "Models")
            expect(yours(panel)).to_have_text(tiny_folder.name)
            panel.get_by_placeholder("OWNER/NAME").fill(REPO)
            panel.get_by_placeholder("OWNER/NAME").press("Enter")
            expect(panel.get_by_role("status")).to_contain_text(f"Downloading {REPO}")
            panel.locator("li").last.scroll_into_view_if_needed()
            expect(panel.get_by_role("status")).to_be_in_viewport(ratio=1)
            panel.get_by_role("button", name="Stop").click()
            expect(panel.page.get_by_text("Stopped. You keep")).to_be_in_viewport()
            expect(yours(panel)).to_have_text(tiny_folder.name)

            hub.flowing.set()
            panel.get_by_placeholder("OWNER/NAME").press("Enter")
            expect(yours(panel)).to_have_text("tiny")


def test_on_a_space_visitors_only_pick_from_the_list(visit, space, second, tiny_folder):
    panel = open_tab(visit(space.url), "Models")
    expect(panel.locator("li h3")).to_have_text([tiny_folder.name, "second-model"])
    panel.get_by_role("button", name="Use second-model").click()
    expect(yours(panel)).to_have_text("second-model")
    expect(panel.get_by_placeholder("OWNER/NAME")).to_be_hidden()
    expect(panel.get_by_role("button", name="Unload")).to_have_count(0)
    assert str(second.parent) not in panel.page.content() + panel.page.evaluate(
        "JSON.stringify(sessionStorage)"
    )

    button = panel.get_by_role("button", name=f"Use {tiny_folder.name}")
    button.evaluate("button => { button.dataset.action = 'models.unload'; button.click(); }")
    expect(panel.page.get_by_text("Only the host can unload")).to_be_visible()
