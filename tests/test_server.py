"""The served page without a browser: the API, its guards, and starting up."""

import json
import socket
import subprocess
import sys

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from benchmarks.load import same
from tests.serving import serving
from vlmcd.errors import VlmcdError
from vlmcd.examples import stored_case
from vlmcd.serving import queue
from vlmcd.serving.config import ServerConfig
from vlmcd.serving.recent import picture_name
from vlmcd.ui.adapters import own_stages
from vlmcd.ui.guard import ONLY_UPLOADS
from vlmcd.ui.server import serve

LOGIN = "class", "secret"
SHORT = {"max_new_tokens": 6}


@pytest.fixture(scope="module")
def server(tiny_folder, tmp_path_factory):
    with serving(
        tiny_folder, tmp_path_factory.mktemp("server"), "--precision", "full", "--login", ":".join(LOGIN)
    ) as running:
        yield running
        assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="module")
def client(server):
    client = Client(server.url, auth=LOGIN, verbose=False, analytics_enabled=False)
    yield client
    client.close()


def test_the_two_named_endpoints_give_what_python_gives(client, tiny, photo):
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/ask", "/caption"]
    asked = client.predict(
        handle_file(photo), "What is it?", style="one-word", settings=SHORT, api_name="/ask"
    )
    assert same(asked, tiny.ask(photo, "What is it?", style="one-word", **SHORT).summary())
    captioned = client.predict(handle_file(photo), settings=SHORT, api_name="/caption")
    assert captioned == tiny.caption(photo, **SHORT).summary()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"image": None}, "no picture"),
        ({"image": "photo.png"}, "no picture"),
        ({"question": 7}, "question is empty"),
        ({"question": "a" * 2001}, "limit is 2,000"),
        ({"method": ["vcd"]}, "no method"),
        ({"style": "haiku"}, "no answer style"),
        ({"settings": [1]}, "settings are an object"),
        ({"settings": {"max_new_tokens": 513}}, "512"),
        ({"settings": {"adapter": "folder"}}, "no setting called adapter"),
    ],
)
def test_bad_input_gets_one_sentence(client, photo, arguments, message):
    with pytest.raises(AppError, match=message):
        client.predict(**{"image": handle_file(photo), "question": "Why?"} | arguments, api_name="/ask")


def test_no_endpoint_reads_a_path_or_fetches_an_address(server, photo):
    """The address is this test's own server, and the path is this test's own picture."""
    address = f"{server.url}/favicon.ico"
    with httpx.Client(base_url=server.url, timeout=60) as http:
        http.post("/login", data=dict(zip(("username", "password"), LOGIN, strict=True)))
        endpoints = [each for each in http.get("/config").json()["dependencies"] if each["backend_fn"]]
        assert [each["api_name"] for each in endpoints] == ["ask", "caption"]
        for endpoint in endpoints:
            for path in (address, str(photo)):
                data = [{"path": path, "meta": {"_type": "gradio.FileData"}}] * len(endpoint["inputs"])
                request = {"fn_index": endpoint["id"], "data": data, "session_hash": "test"}
                http.post("/gradio_api/queue/join", json=request).raise_for_status()
                reply = http.get("/gradio_api/queue/data", params={"session_hash": "test"}).text
                assert ONLY_UPLOADS in reply
        for path in (address, str(photo)):
            call = {
                "key": "k" * 32,
                "values": {"ask.picture": f"upload:{path}"},
                "data": {"files": json.dumps([path])},
            }
            for action in ("ask.picture.receive", "cases.receive", "results.receive", "compare.load_coreset"):
                assert http.post(f"/vlmcd/do/{action}", json=call).json()["warnings"] == [ONLY_UPLOADS]
        assert http.get(f"/gradio_api/file={address}").text == ONLY_UPLOADS
        assert http.get(f"/gradio_api/file={photo}").status_code == 403


def test_the_login_covers_the_pictures_and_the_panels(server):
    picture = f"/vlmcd/pictures/{picture_name(stored_case('ask').image)}"
    with httpx.Client(base_url=server.url, timeout=60) as http:
        for status in (401, 200):
            assert http.get(picture).status_code == status
            assert http.post("/vlmcd/draw/cases", json={"key": "k" * 32}).status_code == status
            http.post("/login", data=dict(zip(("username", "password"), LOGIN, strict=True)))


@pytest.mark.parametrize(("uploads", "folder"), [([{"path": "adapter.json"}], ""), (None, "adapter")])
def test_the_server_takes_no_adapter_from_a_visitor(uploads, folder):
    with pytest.raises(VlmcdError, match="only its own adapters"):
        own_stages(queue.Client(is_owner=False), uploads, folder)


def test_a_port_in_use_gets_one_sentence():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(VlmcdError, match=r"in use.*--port"):
        serve(ServerConfig(port=taken.getsockname()[1]))


def test_building_the_page_does_not_import_torch(tmp_path):
    build = f"import vlmcd.ui.server as s; s.build_page(s.Site(s.ServerConfig(data_dir={str(tmp_path)!r})))"
    subprocess.run(
        [sys.executable, "-c", f"{build}; import sys; sys.exit('torch' in sys.modules)"], check=True
    )
