"""`vlmcd ask`, `caption` and `debias`, as a shell runs them."""

import json
import signal
import subprocess
import sys

import pytest

import vlmcd
from tests.conftest import random_picture
from vlmcd.adapters.format import Adapter
from vlmcd.cli import main


@pytest.fixture
def run(tiny_folder, monkeypatch, capsys):
    """Gives the exit status, standard output and standard error."""
    monkeypatch.setenv("VLMCD_MODEL", str(tiny_folder))
    monkeypatch.setenv("VLMCD_PRECISION", "full")

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["vlmcd", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return command


def test_ask_prints_and_saves_what_python_gives(run, tiny, photo, tmp_path):
    case = tiny.ask(photo, "What?", alpha=0.5, views=["color", "edge"], max_new_tokens=5, seed=3)
    options = "--set", "alpha=0.5", "--set", "views=Edge, color", "--set", "max_new_tokens=5", "--seed", 3
    status, printed, _ = run("ask", photo, "What?", *options, "--json", "--save", tmp_path / "case.zip")
    result = json.loads(printed)
    assert (status, result["answer"], result["plain_answer"]) == (0, case.answer, case.plain_answer)
    assert [view["name"] for view in result["views"]] == ["original", "color", "edge"]
    assert vlmcd.open_case(tmp_path / "case.zip").contrasted.tokens == case.contrasted.tokens
    assert f"VSCoDe ({case.selected})" in run("ask", photo, "What?", *options)[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["damaged.jpg", "What?"], "damaged.jpg is damaged"),
        (["absent.jpg", "What?"], "absent.jpg"),
        (["photo.png", " "], "empty"),
        (["photo.png", "What?", "--set", "beta=2"], "beta"),
        (["photo.png", "What?", "--set", "max_new_tokens=513"], "512"),
        (["photo.png", "What?", "--precision", "best"], "no precision"),
    ],
)
def test_bad_input_gets_one_sentence_and_a_failing_status(run, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    random_picture().save("photo.png")
    (tmp_path / "damaged.jpg").write_bytes(b"\xff\xd8\xff")
    status, printed, error = run("ask", *arguments)
    assert (status, printed, error.count("\n")) == (1, "", 1)
    assert words in error


def test_one_damaged_file_does_not_cost_the_others_their_captions(run, tiny, photo, tmp_path):
    (tmp_path / "damaged.jpg").write_text("no picture")
    status, printed, error = run("caption", tmp_path / "damaged.jpg", photo, "--json")
    bad, good = json.loads(printed)["results"]
    assert status == 1 and bad["error"] in error
    assert good["captions"]["base"]["text"] == tiny.caption(photo).captions["base"].text


def test_ctrl_c_stops_training_and_the_same_command_resumes(run, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    random_picture().save(photos / "photo.png")
    arguments = ["debias", photos, "--out", tmp_path / "out", "--set", "target_tokens=500"]
    arguments += ["--set", "max_new_tokens=8", "--set", "batch_size=2", "--set", "learning_rate=1e-9"]
    process = subprocess.Popen(
        [sys.executable, "-m", "vlmcd", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    next(line for line in process.stderr if line.startswith("step"))
    process.send_signal(signal.SIGINT)
    error = process.stderr.read()
    assert process.wait() == 130
    assert error.endswith("the same command resumes.\nStopped.\n") and "Traceback" not in error

    status, _, error = run(*arguments, "--set", "max_steps=1")
    assert status == 0 and "step    1" not in error
    assert Adapter.open(tmp_path / "out").info.step >= 1


def test_help_does_not_wait_for_torch():
    command = [sys.executable, "-X", "importtime", "-m", "vlmcd", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported and not imported & {"torch", "transformers", "gradio"}
