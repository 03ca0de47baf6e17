"""Serves the page, and gets the default model ready behind it."""

import logging
import socket
import threading
from collections import deque

from starlette.middleware import Middleware

from vlmcd.cases.file import MAX_BYTES
from vlmcd.errors import VlmcdError
from vlmcd.serving import jobs
from vlmcd.serving.config import ServerConfig, on_zerogpu
from vlmcd.ui import theme
from vlmcd.ui.guard import NoProxy
from vlmcd.ui.page import build_page
from vlmcd.ui.routes import ROUTES
from vlmcd.ui.shared import Page

MOST_VISITORS = 500  # whose state is kept; the longest unseen is forgotten first
SPARE_THREADS = 40  # beside one for each request that waits, so that a full queue holds up nothing else


def check_address(config: ServerConfig) -> None:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        socket.create_server((config.host.strip("[]"), config.port), family=family).close()
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0].lower()
        raise VlmcdError(
            f"Cannot listen on {config.host} port {config.port} ({reason}): try another --port or --host."
        ) from None


def warm_up(page: Page) -> None:
    """A model that cannot load stops nothing: stored examples work, and the next request tries again."""
    ticket = page.queue.submit(lambda: page.manager.run(None, None, jobs.warm_up), public=True)
    try:
        deque(page.queue.follow(ticket), maxlen=0)
    except VlmcdError as error:
        logging.getLogger("vlmcd").warning("%s", error)


def serve(config: ServerConfig) -> None:
    check_address(config)
    page = build_page(config)
    _, url, _ = page.blocks.launch(
        server_name=config.host,
        server_port=config.port,
        auth=config.auth,
        theme=theme.THEME,
        head=theme.head(),
        favicon_path=theme.ICON,
        footer_links=["api"],
        max_file_size=MAX_BYTES,
        max_threads=config.queue_size + SPARE_THREADS,
        state_session_capacity=MOST_VISITORS,
        app_kwargs={"routes": list(ROUTES), "middleware": [Middleware(NoProxy)]},
        share=False,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        quiet=True,
        prevent_thread_lock=True,
    )
    print(f"vlmcd is at {url} (Ctrl-C stops it)", flush=True)
    if not on_zerogpu():  # there the model is already loaded, and a job would cost GPU quota
        threading.Thread(target=warm_up, args=(page,), daemon=True).start()
    page.blocks.block_thread()
