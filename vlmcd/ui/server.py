"""Starts the web server, loads the default model in the background, and deletes expired files."""

import hashlib
import logging
import os
import socket
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from starlette.middleware import Middleware

from vlmcd.cases.file import MAX_BYTES
from vlmcd.cases.store import sweep_visitors
from vlmcd.errors import VlmcdError
from vlmcd.files import make_private_folder
from vlmcd.serving import jobs
from vlmcd.serving.config import ServerConfig, on_zerogpu
from vlmcd.serving.queue import Client
from vlmcd.settings import Settings
from vlmcd.ui import theme
from vlmcd.ui.guard import UPLOAD_SECONDS, Guard
from vlmcd.ui.page import build_page
from vlmcd.ui.routes import routes
from vlmcd.ui.site import Site

SWEEP_SECONDS = 600  # how often expired uploads, results and cases are deleted
SPARE_THREADS = 40  # each waiting API request holds a thread, and these are for all the other requests


def check_address(config: ServerConfig) -> None:
    """Reports a port that is in use at once, before the page is built."""
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        socket.create_server((config.host.strip("[]"), config.port), family=family).close()
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0].lower()
        raise VlmcdError(
            f"Cannot listen on {config.host} port {config.port} ({reason}): try another --port or --host."
        ) from None


def warm_up(site: Site) -> None:
    """Loads the default model and encodes the class photos, one job each so that visitors get their turns.

    If this fails the server keeps running: stored examples work, and the next request tries again.
    """
    try:
        site.queue.wait(partial(site.manager.run, None, None, jobs.warm_up), Client(), public=True)
        for photo in site.class_photos:
            work = partial(site.manager.run, None, None, jobs.look_ahead, photo.picture, Settings())
            site.queue.wait(work, Client())
        if site.class_photos:
            print(f"Your {len(site.class_photos)} photos are encoded.", flush=True)
    except VlmcdError as error:
        logging.getLogger("vlmcd").warning("%s", error)


def use_private_upload_folder(config: ServerConfig) -> Path:
    """Gradio's own folder is open to all users of the machine. Ours keeps its name after a restart."""
    name = hashlib.sha256(bytes(config.data_dir.resolve())).hexdigest()[:16]
    folder = Path(os.environ.get("GRADIO_TEMP_DIR") or tempfile.gettempdir(), f"vlmcd-{name}").resolve()
    make_private_folder(folder)
    os.environ["GRADIO_TEMP_DIR"] = str(folder)
    return folder


def sweep_uploads(folder: Path, keep: set[Path]) -> None:
    """Gradio's own `delete_cache` would miss uploads that broke off, and those from before a restart."""
    for path in set(folder.rglob("*")) - keep:
        if path.is_file() and path.stat().st_mtime < time.time() - UPLOAD_SECONDS:
            path.unlink()


def sweep_forever(site: Site, uploads: Path, page_files: set[Path]) -> None:
    while True:
        with suppress(OSError, VlmcdError):  # a file vanished meanwhile: the next round will finish the work
            make_private_folder(uploads)  # the system may have cleared its temporary folder
            site.recent.sweep()
            sweep_visitors(site.visitors)
            sweep_uploads(uploads, page_files)
        time.sleep(SWEEP_SECONDS)


def serve(config: ServerConfig) -> None:
    check_address(config)
    started = time.time()
    uploads = use_private_upload_folder(config)
    site = Site(config)
    make_private_folder(site.visitors)
    blocks = build_page(site)  # Gradio puts the page's first pictures among the uploads
    page_files = {path for path in uploads.rglob("*") if path.stat().st_mtime >= started}
    _, url, _ = blocks.launch(
        server_name=config.host,
        server_port=config.port,
        auth=config.auth,
        theme=theme.THEME,
        head=theme.head(site.description()),
        favicon_path=theme.ICON,
        footer_links=["api"],
        max_file_size=MAX_BYTES,
        max_threads=config.queue_size + SPARE_THREADS,
        app_kwargs={"routes": routes(site), "middleware": [Middleware(Guard, config)]},
        share=False,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        quiet=True,
        prevent_thread_lock=True,
    )
    print(f"vlmcd is at {url} (Ctrl-C stops it)", flush=True)
    if site.hand_ins:
        address = f"https://{os.environ['SPACE_HOST']}/" if "SPACE_HOST" in os.environ else url
        print(f"The teacher's link, for you alone: {address}#class/{site.hand_ins.teacher_key}", flush=True)
    threading.Thread(target=sweep_forever, args=(site, uploads, page_files), daemon=True).start()
    if not on_zerogpu():  # there the model is already loaded, and a job would cost GPU quota
        threading.Thread(target=warm_up, args=(site,), daemon=True).start()
    blocks.block_thread()
