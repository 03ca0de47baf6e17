"""The commands that host the page: `vlmcd serve` and `vlmcd deploy`."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from vlmcd.cli.common import PluginOption, output
from vlmcd.serving.config import ServerConfig


def serve(plugins: list[Path] | None = None, **flags: Any) -> None:
    """Open the page. Each flag is also an environment variable: --queue-size is VLMCD_QUEUE_SIZE."""
    config = ServerConfig.checked(**{name: value for name, value in flags.items() if value is not None})
    from vlmcd.ui import server  # here, so that the other commands do not wait for Gradio

    server.serve(config)


def _flag(name: str, setting: FieldInfo) -> inspect.Parameter:
    """The flag for one setting. All but switches take text, which `ServerConfig` converts and checks."""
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


def deploy(
    space: Annotated[str, typer.Argument(metavar="OWNER/NAME", help="The Space to create or update.")],
    checkout: Annotated[Path, typer.Option(help="The clone of vlmcd to upload.")] = Path(),
    private: Annotated[bool, typer.Option("--private", help="Make a new Space private.")] = False,
    hardware: Annotated[str | None, typer.Option(help="For a new Space; zero-a10g is ZeroGPU.")] = None,
    model: Annotated[str | None, typer.Option(help="The Hub id of the Space's default model.")] = None,
) -> None:
    """Put the page on a Hugging Face Space. Run `hf auth login` first."""
    from vlmcd.serving.space import deploy

    output.print(f"Uploaded. The Space is building at {deploy(space, checkout, private, hardware, model)}")
