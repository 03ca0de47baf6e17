import pytest
from playwright.sync_api import expect

from tests.browser.conftest import open_tab
from vlmcd.evaluate.datasets.dataset import Dataset
from vlmcd.evaluate.runner import evaluate
from vlmcd.evaluate.runs.experiment import Experiment

pytestmark = pytest.mark.browser
QUESTION = "Is there a <b>dog</b>?"


@pytest.fixture(scope="module")
def run(tiny_folder, photo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    (folder / "questions.csv").write_text(f"image,question,answer\n{photo.name},{QUESTION},yes\n")
    dataset = Dataset(benchmark="custom", data=folder / "questions.csv", images=photo.parent)
    experiment = Experiment(dataset, ["vscode"], model=str(tiny_folder), precision="full", cost=False)
    evaluate(experiment, folder / "run")
    return folder / "run"


def test_a_run_opens_and_a_row_becomes_a_case(page, run):
    results = open_tab(page, "Results")
    results.get_by_label("Your run").fill("~nosuchuser/x")
    results.get_by_label("Your run").press("Enter")
    expect(page.locator(".vl-messages [role=alert]")).to_contain_text("nosuchuser")
    results.get_by_label("Your run").fill(str(run))
    results.get_by_label("Your run").press("Enter")
    expect(results.get_by_role("heading", name="Your own questions")).to_be_visible()
    results.get_by_role("radio", name="Largest distance").check()
    expect(results.locator(".vl-picks")).to_contain_text(QUESTION)
    results.get_by_role("button", name="Open 1").click()
    expect(page.locator("#ask .vl-question").first).to_contain_text(QUESTION)


def test_an_uploaded_report_opens_and_another_file_is_refused(page, run):
    results = open_tab(page, "Results")
    results.locator("input[type=file]").set_input_files(run / "run.json")
    expect(page.get_by_text("run.json is damaged")).to_be_visible()
    results.locator("input[type=file]").set_input_files(run / "report.json")
    expect(results.get_by_role("heading", name="Your own questions")).to_be_visible()
