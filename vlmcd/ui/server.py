"""Serves the page, and gets the default model ready behind it."""

import logging
import math
import socket
import threading
import time
from contextlib import suppress

from starlette.middleware import Middleware

from vlmcd.cases.file import MAX_BYTES
from vlmcd.cases.store import sweep_visitors
from vlmcd.errors import VlmcdError
from vlmcd.serving import jobs
from vlmcd.serving.config import ServerConfig, on_zerogpu
from vlmcd.serving.queue import Client
from vlmcd.ui import theme
from vlmcd.ui.guard import UPLOAD_BYTES, Guard
from vlmcd.ui.page import SWEEP_SECONDS, build_page
from vlmcd.ui.routes import routes
from vlmcd.ui.site import Site

SPARE_THREADS = 40  # beside one for each API request that waits, so that a full queue holds up nothing else


def check_address(config: ServerConfig) -> None:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        socket.create_server((config.host.strip("[]"), config.port), family=family).close()
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0].lower()
        raise VlmcdError(
            f"Cannot listen on {config.host} port {config.port} ({reason}): try another --port or --host."
        ) from None


def warm_up(site: Site) -> None:
    """A model that cannot load stops nothing: stored examples work, and the next request tries again."""
    try:
        site.queue.wait(lambda: site.manager.run(None, None, jobs.warm_up), Client(), public=True)
    except VlmcdError as error:
        logging.getLogger("vlmcd").warning("%s", error)


def sweep(site: Site) -> None:
    while True:
        with suppress(OSError):  # a file has gone meanwhile, and the next round will do
            site.recent.sweep()
            sweep_visitors(site.visitors)
        time.sleep(SWEEP_SECONDS)


def serve(config: ServerConfig) -> None:
    check_address(config)
    site = Site(config)
    blocks = build_page(site)
    guard = Middleware(Guard, upload_bytes=UPLOAD_BYTES if config.shared else math.inf)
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
        app_kwargs={"routes": routes(site), "middleware": [guard]},
        share=False,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        quiet=True,
        prevent_thread_lock=True,
    )
    print(f"vlmcd is at {url} (Ctrl-C stops it)", flush=True)
    threading.Thread(target=sweep, args=(site,), daemon=True).start()
    if not on_zerogpu():  # there the model is already loaded, and a job would cost GPU quota
        threading.Thread(target=warm_up, args=(site,), daemon=True).start()
    blocks.block_thread()
