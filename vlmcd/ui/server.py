"""Serves the page."""

from vlmcd.config import ServerConfig
from vlmcd.render.html import script, stylesheet
from vlmcd.ui.page import build_page
from vlmcd.ui.routes import ROUTES


def serve(config: ServerConfig) -> None:
    head = f"<style>{stylesheet()}</style><script>{script()}</script>"
    build_page(config).blocks.launch(
        server_name=config.host, server_port=config.port, head=head, app_kwargs={"routes": list(ROUTES)}
    )
