"""Who gets the owner's rights on a default server, directly and through nginx, and who can read its files."""

import os
import shutil
import stat
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.testclient import TestClient

import vlmcd
from tests.saved import ASK_FILE
from tests.serving import free_port, serving
from vlmcd.cases.annotate import annotate
from vlmcd.cases.store import CaseStore
from vlmcd.serving.config import ServerConfig
from vlmcd.ui import guard
from vlmcd.ui.server import sweep_uploads

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {url}; proxy_buffering off; {options} }} }}
}}
"""
USUAL_OPTIONS = (
    "proxy_http_version 1.1; proxy_set_header Host $http_host; "
    "proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;"
)
TITLE = "The owner's own case"


def is_owner(headers=None, sender="127.0.0.1", version="1.1", listens_on="127.0.0.1"):
    sent = {"host": "localhost:7860"} | (headers or {})
    encoded = [(name.encode(), value.encode()) for name, value in sent.items()]
    request = Request({"type": "http", "client": (sender, 1), "http_version": version, "headers": encoded})
    return guard.identify(request, ServerConfig(host=listens_on)).is_owner


def test_the_owners_browser_and_programs_are_the_owner():
    assert is_owner()
    assert is_owner({"host": "[::1]:7860"}, sender="::1")
    assert is_owner({"origin": "http://localhost:7860", "referer": "http://localhost:7860/?view=api"})


@pytest.mark.parametrize(
    "header",
    [
        "forwarded",
        "x-forwarded-for",
        "x-forwarded-host",
        "x-forwarded-proto",
        "via",
        "x-real-ip",
        "true-client-ip",
        "cf-connecting-ip",
        "cf-ray",
        "tailscale-user-login",
        "ngrok-trace-id",
    ],
)
def test_a_forwarded_request_is_a_visitors(header):
    assert not is_owner({header: "127.0.0.1"})


@pytest.mark.parametrize("header", ["host", "origin", "referer"])
@pytest.mark.parametrize(
    "name", ["demo.example", "localhost.example:7860", "localhost@demo.example", "[", ""]
)
def test_a_request_that_names_another_host_is_a_visitors(header, name):
    assert not is_owner({header: name if header == "host" else f"http://{name}"})


def test_other_signs_of_a_visitor(monkeypatch):
    assert not is_owner({"origin": "http://localhost:3000"})
    assert not is_owner({"origin": "null"})
    assert not is_owner(sender="192.0.2.1")
    assert not is_owner(version="1.0")
    assert not is_owner(listens_on="0.0.0.0")
    monkeypatch.setenv("SPACE_ID", "owner/space")
    assert not is_owner()


def test_each_visiting_address_has_its_own_upload_limit_and_the_owner_has_none(monkeypatch):
    async def take(request):
        return Response(await request.body())

    def upload(address=None):
        headers = {"x-forwarded-for": f"{address}, 10.0.0.1"} if address else {}  # the client is in-process
        return client.post("/gradio_api/upload", content=b"x" * 400, headers=headers).status_code

    monkeypatch.setattr(guard, "UPLOAD_BYTES", 1000)
    app = guard.Guard(Starlette(routes=[Route("/gradio_api/upload", take, methods=["POST"])]), ServerConfig())
    client = TestClient(app, "http://localhost", client=("127.0.0.1", 1))
    assert [upload(address) for address in ("1.0.0.1",) * 3 + ("1.0.0.2",)] == [200, 200, 429, 200]
    assert [upload() for _ in range(3)] == [200] * 3


def test_old_and_broken_uploads_are_swept_but_not_the_pages_own_pictures(tmp_path):
    (tmp_path / "hash").mkdir()
    broken, old, first, new = (tmp_path / name for name in ("tmp0", "hash/old", "hash/first", "hash/new"))
    for path in broken, old, first, new:
        path.touch()
    for path in broken, old, first:
        os.utime(path, (0, time.time() - guard.UPLOAD_SECONDS - 1))
    sweep_uploads(tmp_path, {first})
    assert set(tmp_path.rglob("*")) == {tmp_path / "hash", first, new}


@pytest.fixture(scope="module")
def server(tiny_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    CaseStore(folder / "data" / "cases").save(annotate(vlmcd.open_case(ASK_FILE), TITLE))
    (folder / "data" / "visitors").mkdir(0o755)
    with serving(tiny_folder, folder, "--precision", "full") as running:
        yield running
        assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="module", params=["", USUAL_OPTIONS], ids=["bare", "usual"])
def proxy(request, server, tmp_path_factory):
    """The address of an nginx in front of the server."""
    if not NGINX:
        pytest.skip("nginx is not installed")
    folder = tmp_path_factory.mktemp("nginx")
    port = free_port()
    (folder / "nginx.conf").write_text(NGINX_CONFIG.format(port=port, url=server.url, options=request.param))
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            with httpx.Client(transport=httpx.HTTPTransport(retries=8)) as http:
                http.get(f"http://127.0.0.1:{port}/favicon.ico").raise_for_status()
            yield f"http://127.0.0.1:{port}"
        finally:
            nginx.terminate()


def call(url, path, values=None, **data):
    sent = {"key": "k" * 32, "values": values or {}, "data": data}
    return httpx.post(f"{url}/vlmcd/{path}", json=sent, timeout=120).raise_for_status().text


def test_the_owners_cases_are_out_of_reach_through_a_proxy(server, proxy):
    (file,) = (server.folder / "data" / "cases").iterdir()
    assert "own case" in call(server.url, "draw/cases")
    listing = call(proxy, "draw/cases")
    assert "own case" not in listing and str(server.folder) not in listing
    for action in "open", "delete":
        assert "no longer there" in call(proxy, f"do/cases.{action}", {"cases.shown": file.name})
    assert httpx.get(f"{proxy}/gradio_api/file={file}").status_code == 403
    assert file.exists()


def test_paths_adapters_and_other_models_are_refused_through_a_proxy(server, proxy):
    folder = str(server.folder)
    requests = [
        ("do/results.browse", {"results.folder": folder}, "folders"),
        ("do/results.remake", {"results.open": f"folder:{folder}"}, "folders"),
        ("do/models.use", {"models.other": folder}, "does not offer"),
        ("do/models.unload", {}, "Only the host"),
    ]
    for path, values, refusal in requests:
        assert refusal in call(proxy, path, values, **({"key": "none"} if "unload" in path else {}))
    assert "does not offer" not in call(server.url, "do/models.use", {"models.other": folder})
    assert httpx.post(f"{proxy}/gradio_api/process_recording").status_code == 403


def test_the_api_answers_a_visitor_with_the_servers_models_only(server, proxy, photo, tiny_folder, tmp_path):
    def ask(url, model=""):
        client = Client(url, verbose=False, analytics_enabled=False)
        try:
            options = {"method": "plain", "settings": {"max_new_tokens": 2}, "model": model}
            return client.predict(handle_file(photo), "Why?", api_name="/ask", **options)["answer"]
        finally:
            client.close()

    other = str(shutil.copytree(tiny_folder, tmp_path / "other"))
    assert ask(proxy) == ask(server.url, other)
    with pytest.raises(AppError, match="does not offer"):
        ask(proxy, other)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permission bits")
def test_only_the_servers_user_can_read_visitors_files(server, photo):
    (upload,) = httpx.post(f"{server.url}/gradio_api/upload", files={"files": photo.read_bytes()}).json()
    for folder in (
        Path(upload).parents[1],
        *(server.folder / "data" / name for name in ("recent", "visitors")),
    ):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
