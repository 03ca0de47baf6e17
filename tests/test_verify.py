"""`vlmcd verify` finds faults. That every family passes it is part of the family contract."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from tests.tiny import blip
from vlmcd import VlmcdError
from vlmcd.cli import app
from vlmcd.models.decoder.streams import GrowingBatch
from vlmcd.models.families.smolvlm import SmolVLM
from vlmcd.models.running.backend import Backend, GuardedBatch


def verify(folder, *options):
    return CliRunner().invoke(app, ["verify", str(folder), *options])


def failed(result):
    assert isinstance(result.exception, VlmcdError)
    return {check["name"] for check in json.loads(result.stdout)["checks"] if not check["passed"]}


def test_it_prints_one_table_and_both_sides_end_tokens(tmp_path):
    result = verify(blip.build_instruct(tmp_path))
    assert result.exit_code == 0 and result.stdout.count(" ok ") == 5
    assert result.stdout.index("'</s>'") < result.stdout.index("'<s>'")


def test_it_finds_wrong_positions(tiny_folder, monkeypatch):
    positions = SmolVLM.positions
    monkeypatch.setattr(SmolVLM, "positions", lambda *args: 2 * positions(*args))
    assert failed(verify(tiny_folder, "--json")) >= {"First token", "Greedy text"}


@pytest.mark.parametrize("precision", ["full", "half"])
def test_it_finds_a_fault_that_only_later_tokens_have(tiny_folder, monkeypatch, precision):
    monkeypatch.setattr(Backend, "join", drifting)
    wrong = failed(verify(tiny_folder, "--json", "--precision", precision))
    assert "Every token of a text" in wrong and "First token" not in wrong


def drifting(backend, streams):
    batch = GrowingBatch(backend.family.decoder, streams)
    batch.positions += 1
    return GuardedBatch(backend, batch, streams)


def test_it_finds_an_end_that_vlmcd_would_write_past(tiny_folder, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": list(range(40, 340, 3))}))
    monkeypatch.setattr(SmolVLM, "end_tokens", [2])
    assert "End tokens" in failed(verify(folder, "--json"))
