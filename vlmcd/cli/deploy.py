"""`vlmcd deploy`."""

from pathlib import Path
from typing import Annotated

import typer

from vlmcd.cli.common import output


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
