"""A run goes on only with what it began with, whatever the names. One of format 1 only opens."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import vlmcd
from tests.conftest import random_picture
from tests.test_commands import run as run
from vlmcd import VlmcdError
from vlmcd.evaluate.datasets.dataset import Dataset
from vlmcd.evaluate.reports.analysis import build_report
from vlmcd.evaluate.reports.page import report_html
from vlmcd.evaluate.reports.report import open_report
from vlmcd.evaluate.runner import evaluate
from vlmcd.evaluate.runs.experiment import Experiment
from vlmcd.evaluate.runs.folder import RunFolder
from vlmcd.evaluate.runs.mining import RunMiner
from vlmcd.methods import plugins
from vlmcd.methods.table import METHODS
from vlmcd.methods.variants import VARIANTS
from vlmcd.methods.views import RECIPES

FORMAT_1 = Path(__file__).parent / "runs" / "format-1"
FORMAT_2 = FORMAT_1.with_name("format-2")


def pictures(folder, first_seed=0):
    folder.mkdir()
    for number in range(2):
        random_picture(first_seed + number).save(folder / f"{number}.png")
    return folder


@pytest.fixture
def asked(tiny_folder, tmp_path):
    (tmp_path / "q.csv").write_text("image,question,answer\n0.png,Is it a dog?,yes\n1.png,Is it a dog?,no\n")
    dataset = Dataset(benchmark="custom", data=tmp_path / "q.csv", images=pictures(tmp_path / "a"))
    model = shutil.copytree(tiny_folder, tmp_path / "runA" / "final")
    return Experiment(
        dataset, ["flip"], changes={"max_new_tokens": 1}, model=str(model), precision="full", cost=False
    )


def test_a_model_is_known_by_its_content(asked, run, tmp_path):
    evaluate(asked, out := tmp_path / "out")
    evaluate(replace(asked, model=str(shutil.copytree(asked.model, tmp_path / "renamed"))), out)
    weights = load_file(file := tmp_path / "renamed" / "model.safetensors")
    weights = {name: weight.clone() for name, weight in weights.items()}
    weights[max(weights)].view(-1)[-1] += 1
    save_file(weights, file, {"format": "pt"})
    namesake = shutil.copytree(file.parent, tmp_path / "runB" / "final")
    with pytest.raises(VlmcdError, match="another model"):
        evaluate(replace(asked, model=str(namesake)), out)
    assert "model has changed" in run("mine", out, "--item", 1, "--save", tmp_path / "case.zip")[2]


def test_a_model_in_memory_is_known_by_its_weights(tiny_folder):
    module = transformers.AutoModelForImageTextToText.from_pretrained(tiny_folder)
    digest = vlmcd.load(
        module, processor=transformers.AutoProcessor.from_pretrained(tiny_folder)
    ).backend.digest
    before = digest()
    assert digest() == before
    with torch.no_grad():
        list(module.parameters())[-1].view(-1)[-1] += 1
    assert digest() != before


def test_pictures_are_known_by_their_content(asked, tiny, tmp_path):
    def again(images):
        dataset = asked.dataset.model_copy(update={"images": images})
        return evaluate(replace(asked, dataset=dataset), tmp_path / "out", backend=tiny.backend)

    assert again(tmp_path / "a").results == again(pictures(tmp_path / "moved")).results
    before = (tmp_path / "out" / "sources.json").read_bytes()
    with pytest.raises(VlmcdError, match=r"another picture as 0\.png"):
        again(pictures(tmp_path / "b", 5))
    assert (tmp_path / "out" / "sources.json").read_bytes() == before


def test_a_name_registered_anew_does_not_resume(asked, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(plugins, "_registered", {})
    for table in (METHODS, RECIPES):
        monkeypatch.setitem(table, "turned", None)
    asked = replace(asked, methods=["turned"])
    for _ in range(2):
        vlmcd.register_view("turned", lambda picture, seed: picture.rotate(90))
        evaluate(asked, tmp_path / "out", backend=tiny.backend)
    vlmcd.register_view("turned", lambda picture, seed: picture.rotate(180))
    with pytest.raises(VlmcdError, match="another plug-in view turned"):
        evaluate(asked, tmp_path / "out", backend=tiny.backend)


def test_a_run_of_format_1_opens_whole_and_is_not_resumed(run, tiny_folder, tmp_path):
    out, data = shutil.copytree(FORMAT_1, tmp_path / "out"), pictures(tmp_path / "data")
    shutil.move(out / "pope_random.json", data)
    sources = {
        "format_version": 1,
        "dataset": {"benchmark": "pope", "data": str(data)},
        "model": str(tiny_folder),
    }
    (out / "sources.json").write_text(json.dumps(sources))
    stored, report = json.loads((out / "report.json").read_bytes()), open_report(out)
    assert [result.total for result in report.results] == [result["total"] for result in stored["results"]]
    assert report.results[-1].title == report.results[-1].arm.title == "ICD, before the question"
    assert report.results[-1].against["plain"].total["accuracy"][1:] == (None, None)
    assert "earlier vlmcd" in report_html(report)
    found = json.loads(run("mine", out, "--kind", "distance", "--json", "--save", tmp_path / "case.zip")[1])
    assert found["found"] == 4 and "earlier vlmcd" in vlmcd.open_case(tmp_path / "case.zip").notes
    file = data / "pope_random.json"  # format 1 took no split from a column
    file.write_text(file.read_text().replace('"label"', '"category": "popular", "label"'))
    assert json.loads(run("mine", out, "--kind", "distance", "--json")[1]) == found
    before = {path: path.read_bytes() for path in out.rglob("*.json*")}
    options = "--set", "max_new_tokens=2", "--set", "views=color,crop", "--method", "vscode,icd,flip"
    assert "cannot be continued" in run("eval", "pope", data, "--out", out, *options)[2]
    assert {path: path.read_bytes() for path in out.rglob("*.json*")} == before


def test_a_run_of_format_2_opens_whole(tmp_path):
    out, data = shutil.copytree(FORMAT_2, tmp_path / "out"), pictures(tmp_path / "data")
    dataset = {"benchmark": "custom", "data": str(shutil.move(out / "questions.csv", data))}
    (out / "sources.json").write_text(json.dumps({"format_version": 2, "dataset": dataset, "model": "tiny"}))
    stored, report = json.loads((out / "report.json").read_bytes()), open_report(out)
    assert [result.total for result in report.results] == [result["total"] for result in stored["results"]]
    assert (report.heading, report.own_notes, len(report.costs)) == ("Dogs and cars", ("A stored run.",), 4)
    assert "Focus (sampled)" in report_html(report)
    mine = RunMiner(out)
    assert len(mine.find("distance")) == 4
    assert [result.arm for result in build_report(mine.answers).results] == [r.arm for r in report.results]


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2])
def test_stored_runs_open_after_their_methods_are_renamed(folder):
    before = open_report(folder), RunFolder(folder).run()
    with mock.patch.dict(METHODS, clear=True), mock.patch.dict(VARIANTS, clear=True):
        assert (open_report(folder), RunFolder(folder).run()) == before
