"""A stand-in for the Hugging Face Hub on localhost, which serves one folder as the model `owner/tiny`."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

REPO, COMMIT = "owner/tiny", "c0ffee" + "0" * 34


class Hub(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.requests, self.sent = [], []
        self.gated = self.cut = False
        self.flowing = threading.Event()  # the weights wait for this
        self.flowing.set()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, body=b"", status=200, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub, path = self.server, urlparse(self.path).path
        hub.requests.append(path)
        if f"/{REPO}/" not in f"{path}/":
            return self.answer(status=404, X_Error_Code="RepoNotFound")
        if "/tree/" in path:
            tree = [{"type": "file", "path": f, "size": len(b), "oid": "0"} for f, b in hub.files.items()]
            return self.answer(json.dumps(tree).encode())
        if path.startswith("/api/"):
            return self.answer(json.dumps({"id": REPO, "sha": COMMIT}).encode())
        if hub.gated:
            return self.answer(status=401, X_Error_Code="GatedRepo")
        name = path.split("/", 5)[-1]
        if (body := hub.files.get(name)) is None:
            return self.answer(status=404, X_Error_Code="EntryNotFound")
        headers = {"ETag": hashlib.sha256(body).hexdigest(), "X_Repo_Commit": COMMIT}
        if self.command == "GET":
            hub.sent.append(name)
            if name.endswith(".safetensors"):
                hub.flowing.wait()
            if hub.cut and name.endswith(".safetensors"):
                return self.answer(body[: len(body) // 2], Content_Length=len(body), **headers)
        return self.answer(body, **headers)

    do_HEAD = do_GET


@contextmanager
def running(folder):
    with Hub(folder) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        yield hub
        hub.shutdown()
