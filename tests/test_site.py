"""The page's panels and actions, called in this process as a browser would call them."""

import re
import threading
from pathlib import Path

import gradio as gr
import pytest

import vlmcd
from tests.saved import ASK_FILE
from vlmcd.errors import VlmcdError
from vlmcd.methods import Method
from vlmcd.methods.table import METHODS
from vlmcd.serving import jobs, zerogpu
from vlmcd.serving.config import ServerConfig
from vlmcd.serving.queue import Client
from vlmcd.serving.recent import JobResult
from vlmcd.settings import Settings
from vlmcd.ui import macros
from vlmcd.ui.page import build_page
from vlmcd.ui.routes import Call, answer
from vlmcd.ui.site import Site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(ServerConfig(host="0.0.0.0", precision="fast", data_dir=tmp_path_factory.mktemp("data")))
    site.blocks = build_page(site)  # and never launched
    return site


def call(site, path, values=None, key="k", **data):
    sent = Call(key=key * 32, values=site.first | (values or {}), data=data)
    return answer(site, *path.split("/"), sent, Client())


def test_a_shared_server_opens_no_folder(site, tmp_path):
    assert (
        "opens no folders"
        in call(site, "do/results.browse", {"results.folder": str(tmp_path)})["warnings"][0]
    )
    opened = {"results.open": f"folder:{tmp_path}"}
    assert "opens no folders" in call(site, "draw/results", opened)["parts"]["report"]
    assert "opens no folders" in call(site, "do/results.remake", opened)["warnings"][0]


def test_a_result_that_the_server_lacks_is_never_saved_as_another(site):
    reply = call(site, "draw/ask-drafts", {"ask.result": "0123", "ask.save": {"0123": True}})
    assert "no longer has that run" in reply["warnings"][0] and not reply["message"]


def test_a_result_is_its_visitors_alone(site):
    pinned = call(site, "do/ask-save.pin")["fields"]
    assert call(site, "do/ask-save.compare", pinned)["by_subject"]
    assert "Nothing is pinned" in call(site, "do/ask-save.compare", pinned, key="x")["warnings"][0]


@pytest.mark.parametrize("junk", [None, 7, "../x", ["x"], {"x": {"y": []}}])
def test_no_value_of_a_field_is_an_unexpected_fault(site, junk, caplog, monkeypatch):
    monkeypatch.setattr(site.manager, "run", lambda *job: (nothing for nothing in ()))
    for names in (site.fields, site.fields.keys() - site.first.keys()):
        for path in (*(f"draw/{name}" for name in site.panels), *(f"do/{name}" for name in site.actions)):
            call(site, path, dict.fromkeys(names, junk))
    assert caplog.text == ""


def test_an_approximate_result_says_so_and_offers_the_exact_one(site):
    case = vlmcd.open_case(ASK_FILE)
    rough = case.model.model_copy(update={"precision": "fast", "approximate": True})
    case = case.model_copy(update={"model": rough})
    site.recent.add_result(
        "", JobResult("rough", {"ask.picture": "", "ask.question": ""}, case), lasting=True
    )
    summary = call(site, "draw/ask", {"ask.run": "rough"})["parts"]["summary"]
    assert "approximate" in summary and "Run it again exactly" in summary
    page = vlmcd.export(case, site.config.data_dir / "rough.html").read_text()
    assert "These numbers are approximate" in page


def test_a_shared_server_starts_on_an_uploads_views(site, photo, monkeypatch):
    started = threading.Event()
    monkeypatch.setattr(
        site.manager, "run", lambda *job: (started.set() for _ in range(job[2] is jobs.look_ahead))
    )
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(photo.parent))
    assert call(site, "do/ask.picture.receive", {"ask.picture": f"upload:{photo}"})["fields"]
    assert started.wait(60)


def test_one_methods_fault_leaves_the_others_answers(tiny, photo, monkeypatch):
    def contrasts(scene):
        raise VlmcdError("No detector.")

    monkeypatch.setitem(METHODS, "failing", Method("Failing", contrasts))
    question = jobs.AskInputs(photo, "Why?", None, Settings(max_new_tokens=2))
    *_, (plain, vcd, fault) = jobs.compare(tiny, question, ["plain", "failing", "vcd"], {})
    assert plain.done and vcd.answer == tiny.ask(photo, "Why?", "vcd", max_new_tokens=2).answer
    assert fault == {"title": "Failing", "fault": "No detector."}


def test_zerogpu_finds_a_questions_length_in_its_job(photo):
    question = jobs.AskInputs(photo, "Why?", None, Settings(max_new_tokens=2))
    assert zerogpu.seconds_needed(0, (question, "vcd")) < zerogpu.MOST_SECONDS


def test_every_field_action_panel_and_macro_that_the_page_names_exists(site):
    placed = [block.value for block in site.blocks.blocks.values() if isinstance(block, gr.HTML)]
    drawn = [html for name in site.panels for html in call(site, f"draw/{name}")["parts"].values()]
    html = "".join([*placed, *drawn])
    for attribute, known in (("field", site.fields), ("action", site.actions), ("run", site.panels)):
        named = set(re.findall(f'data-{attribute}="([^"]+)"', html))
        assert named and named <= known.keys()
    for path in Path(macros.__file__).parent.glob("*.py"):
        for name in re.findall(r"\bmacros\.(\w+)\(", path.read_text("utf-8")):
            assert callable(getattr(macros, name))


def test_the_open_suspect_follows_the_question_even_before_a_hunt_has_any(site):
    assert "ask.question" in call(site, "draw/suspect")["read"]
