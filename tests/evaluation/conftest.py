"""One small run on the tiny model, which these tests share."""

import itertools
import json

import pytest
from typer.testing import CliRunner

from tests.conftest import random_picture
from vlmcd.cli import app
from vlmcd.evaluate.datasets.dataset import Dataset
from vlmcd.evaluate.runner import evaluate
from vlmcd.evaluate.runs.experiment import Experiment
from vlmcd.models.loading import build

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="package", autouse=True)
def loaded_once(tiny):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "load_backend", lambda *_: tiny.backend)
        yield


@pytest.fixture(scope="package")
def data(tmp_path_factory):
    """POPE's layout: three pictures and a damaged one, and a question that both splits ask."""
    folder = tmp_path_factory.mktemp("pope")
    for n in range(3):
        random_picture(n).save(folder / f"{n}.png")
    (folder / "3.png").write_bytes(b"not a picture")
    for split, absent in (("random", f"=1+1 {HOSTILE}?"), ("popular", "Is there a car?")):
        questions = itertools.product(range(4), [("Is there a dog?", "yes"), (absent, "no")])
        rows = [{"image": f"{n}.png", "text": text, "label": label} for n, (text, label) in questions]
        (folder / f"pope_{split}.json").write_text("\n".join(map(json.dumps, rows)))
    return folder


@pytest.fixture(scope="package")
def asked(data, tiny_folder):
    return Experiment(
        Dataset(benchmark="pope", data=data),
        methods=["vscode", "flip", "icd"],
        variations=[{"sample": True}],
        seeds=[0, 1],
        changes={"max_new_tokens": 2, "views": ["color", "flip"]},
        model=str(tiny_folder),
        precision="full",
        cost=False,
    )


@pytest.fixture(scope="package")
def run(asked, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    evaluate(asked, out)
    return out


def command(*arguments):
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
