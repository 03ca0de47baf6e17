"""`vlmcd serve`."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from vlmcd.cli.common import PluginOption
from vlmcd.serving.config import ServerConfig


def serve(plugins: list[Path] | None = None, **flags: Any) -> None:
    """Open the page. Each flag is also a variable: --queue-size is VLMCD_QUEUE_SIZE."""
    config = ServerConfig.checked(**{name: value for name, value in flags.items() if value is not None})
    from vlmcd.ui import server  # here, so that the other commands do not wait for Gradio

    server.serve(config)


def _flag(name: str, setting: FieldInfo) -> inspect.Parameter:
    """A switch, or else a flag that takes text: `ServerConfig` converts and checks the values."""
    option = typer.Option(f"--{name.replace('_', '-')}", help=setting.description)
    is_switch = setting.annotation is bool
    annotation: Any = Annotated[bool | None, option] if is_switch else Annotated[str | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


# Typer reads the flags from the signature, so this gives it one for each of the server's settings.
serve.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [_flag(name, setting) for name, setting in ServerConfig.model_fields.items()]
    + [inspect.Parameter("plugins", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=PluginOption)]
)
serve.__annotations__ = {p.name: p.annotation for p in inspect.signature(serve).parameters.values()}
