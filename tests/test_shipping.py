"""The Space that `vlmcd deploy` uploads, and the wheel."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import create_autospec

import pytest
from huggingface_hub import HfApi, SpaceCard, errors
from typer.testing import CliRunner

from vlmcd import VlmcdError
from vlmcd.cli import app
from vlmcd.serving import space

ROOT = Path(__file__).parents[1]


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in paths}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A client with the real one's signatures, which uploads to `tmp_path / "space"`."""
    client = create_autospec(HfApi, instance=True)
    client.create_repo.return_value = "https://hub.test/spaces/owner/name"
    client.upload_folder.side_effect = lambda **call: shutil.copytree(call["folder_path"], tmp_path / "space")
    monkeypatch.setattr(space, "HfApi", lambda: client)
    return client


def test_deploy_uploads_a_valid_space(hub, tmp_path):
    options = ["--checkout", str(ROOT), "--hardware", "zero-a10g", "--model", "owner/model"]
    result = CliRunner().invoke(app, ["deploy", "owner/name", *options])
    assert result.exit_code == 0 and "spaces/owner/name" in result.stdout
    assert hub.create_repo.call_args.kwargs["space_hardware"] == "zero-a10g"
    hub.add_space_variable.assert_called_once_with("owner/name", "VLMCD_MODEL", "owner/model")

    folder = tmp_path / "space"
    assert {path.name for path in folder.iterdir()} <= {*space.REQUIRED, *space.OPTIONAL}
    assert files_in(folder / "vlmcd") == files_in(ROOT / "vlmcd")
    assert all((folder / name).stat().st_size < 10**7 for name in files_in(folder))
    card = SpaceCard.load(folder / "README.md")
    assert (card.data.sdk, card.data.python_version) == ("gradio", "3.12")
    assert (folder / card.data.app_file).is_file() and card.data.sdk_version.startswith("6.")
    assert card.text.strip() == SpaceCard.load(ROOT / "README.md").text.strip()
    for line in (folder / "requirements.txt").read_text().splitlines():
        assert not line.startswith((".", "-", "spaces"))


@pytest.mark.parametrize(("status", "words"), [(401, "hf auth login"), (402, "needs a paid plan")])
def test_deploy_explains_a_refusal(hub, status, words):
    response = SimpleNamespace(status_code=status, headers={}, request=None)
    hub.create_repo.side_effect = errors.HfHubHTTPError(
        "", response=response, server_message="needs a paid plan"
    )
    with pytest.raises(VlmcdError, match=words):
        space.deploy("owner/name", ROOT, False, None, None)


def test_deploy_checks_its_input_before_it_creates_anything(hub, tmp_path):
    with pytest.raises(VlmcdError, match="OWNER/NAME"):
        space.deploy("name", ROOT, False, None, None)
    with pytest.raises(VlmcdError, match="in a clone of vlmcd"):
        space.deploy("owner/name", tmp_path, False, None, None)
    assert not hub.mock_calls


def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    source.mkdir()
    space.stage(ROOT, source)
    shutil.copy(ROOT / "pyproject.toml", source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    assert files_in(site / "vlmcd") == files_in(source / "vlmcd")
    code = "import vlmcd.cli; print(vlmcd.cli.__file__); vlmcd.cli.main()"
    command, environment = [sys.executable, "-c", code, "--help"], {**os.environ, "PYTHONPATH": str(site)}
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert output.startswith(str(site)) and "deploy" in output
