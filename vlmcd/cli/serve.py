"""`vlmcd serve`."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from vlmcd.cli.common import PluginOption
from vlmcd.serving.config import ServerConfig


def serve(plugins: list[Path] | None = None, **flags: Any) -> None:
    """Open the page. Each flag is also a variable: --queue-size is VLMCD_QUEUE_SIZE."""
    config = ServerConfig.checked(**flags)
    from vlmcd.ui import server  # here, so that the other commands do not wait for Gradio

    server.serve(config)


# One flag for each of the server's settings, which convert and check their own values.
serve.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[str | None, typer.Option(help=setting.description)],
        )
        for name, setting in ServerConfig.model_fields.items()
    ]
    + [inspect.Parameter("plugins", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=PluginOption)]
)
serve.__annotations__ = {p.name: p.annotation for p in inspect.signature(serve).parameters.values()}
