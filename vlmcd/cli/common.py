"""What the commands share: consoles, and the options that mean the same everywhere."""

import io
import json
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from vlmcd.errors import VlmcdError
from vlmcd.images import find_images
from vlmcd.methods.plugins import load_plugin
from vlmcd.settings import PRECISION_HELP

# No markup: text from a user or a model must stay text.
output = Console(markup=False, emoji=False, highlight=False)
errors = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


class DivertedStdout(io.TextIOBase):
    """Replaces standard output under `--json`, so that a plug-in's `print` goes to standard error."""

    def __init__(self) -> None:
        self.real_stdout = sys.stdout
        self.stderr = sys.stderr

    def write(self, text: str) -> int:
        return self.stderr.write(text)


def reserve_stdout(context: typer.Context, as_json: bool) -> bool:
    if as_json:
        context.with_resource(redirect_stdout(DivertedStdout()))
    return as_json


def load_plugins(files: list[Path] | None) -> list[Path] | None:
    for file in files or ():
        load_plugin(file)
    return files


ModelOption = Annotated[str, typer.Option(envvar="VLMCD_MODEL", help="A Hub id or a folder.")]
PrecisionOption = Annotated[str, typer.Option(envvar="VLMCD_PRECISION", help=PRECISION_HELP)]
JsonOption = Annotated[
    bool,
    typer.Option(
        "--json", callback=reserve_stdout, is_eager=True, help="Print one JSON object and nothing else."
    ),
]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace a file that vlmcd did not write.")]
PluginOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE.py",
        envvar="VLMCD_PLUGIN",
        callback=load_plugins,
        help="Run this file first, which registers your own views, rules or methods.",
    ),
]
RuleOption = Annotated[
    str | None, typer.Option(help="probability, logit or a plug-in's, instead of the method's.")
]
ContrastOption = Annotated[
    Path | None, typer.Option(help="A picture of your own, to subtract instead of a view.")
]
SeedOption = Annotated[int | None, typer.Option(help="Fixes the random views and the sampling.")]
PresetOption = Annotated[str, typer.Option(help="default, or paper for the paper's way of decoding.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any setting, such as alpha=0.5 or views=color,edge."),
]


def parse_settings(pairs: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The `--set` pairs and those flags that were given. `Settings` converts and checks the values."""
    values: dict[str, Any] = {}
    for pair in pairs or []:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise VlmcdError(f"--set takes NAME=VALUE, such as alpha=0.5, and not {pair!r}.")
        values[name.replace("-", "_")] = value
    values |= {name: value for name, value in flags.items() if value is not None}
    for name in values.keys() & {"views", "coreset"}:
        values[name] = values[name].lower().replace(",", " ").split()
    if "boxes" in values:
        values["boxes"] = [box.split(",") for box in values["boxes"].split(";")]
    return values


def pictures_in(path: Path) -> list[Path]:
    """The pictures in a folder and below it, or else just this file."""
    found = find_images(path) if path.is_dir() else [path]
    if not found:
        raise VlmcdError(f"There are no pictures in {path}.")
    return found


def printable(text: str) -> str:
    """Spells out control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def print_json(value: Any) -> None:
    text = value.model_dump_json() if isinstance(value, BaseModel) else json.dumps(value)
    print(text, file=getattr(sys.stdout, "real_stdout", sys.stdout))


def progress_bar() -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    return Progress(
        *columns, TimeRemainingColumn(), console=errors, transient=True, disable=not errors.is_terminal
    )
