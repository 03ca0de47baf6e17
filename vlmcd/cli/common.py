"""What the commands share: consoles, and the options that mean the same everywhere."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer
from pydantic import BaseModel
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column, Table

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.runs.coreset import PRESETS, coreset_views
from vlmcd.images import find_images
from vlmcd.methods.plugins import load_plugin
from vlmcd.settings import PRECISION_HELP, Precision

# No markup: text from a user or a model must stay text.
output = Console(markup=False, emoji=False, highlight=False)
errors = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)
_real_stdout: ContextVar[TextIO] = ContextVar("real_stdout")


def reserve_stdout(context: typer.Context, as_json: bool) -> bool:
    """Keeps standard output for the JSON. Anything else, such as a plug-in's `print`, goes to stderr."""
    context.call_on_close(partial(_real_stdout.reset, _real_stdout.set(sys.stdout)))
    if as_json:
        context.with_resource(redirect_stdout(sys.stderr))
    return as_json


def load_plugins(files: list[Path] | None) -> list[Path] | None:
    for file in files or ():
        load_plugin(file)
    return files


ModelOption = Annotated[str, typer.Option(envvar="VLMCD_MODEL", help="A Hub id or a folder.")]
PrecisionOption = Annotated[
    Precision, typer.Option(envvar="VLMCD_PRECISION", help=PRECISION_HELP, parser=str, metavar="NAME")
]
AdapterOption = Annotated[Path | None, typer.Option(help="For captions: a folder from `vlmcd debias`.")]
CoresetOption = Annotated[
    str | None,
    typer.Option(help=f"The coreset method's views: a file from `vlmcd coreset`, or {', '.join(PRESETS)}."),
]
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
        help="A Python file that registers your own views, rules or methods. It is run first.",
    ),
]
RuleOption = Annotated[str | None, typer.Option(help="The contrast rule: probability, logit or a plug-in's.")]
ContrastOption = Annotated[
    Path | None, typer.Option(help="A picture of your own, to subtract instead of a view.")
]
SeedOption = Annotated[int | None, typer.Option(help="The seed of the random views and of sampling.")]
PresetOption = Annotated[str, typer.Option(help="default, or paper for the paper's way of decoding.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any setting, such as alpha=0.5 or views=color,edge."),
]


def split_names(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def parse_settings(pairs: list[str] | None, coreset: str | None = None, **flags: Any) -> dict[str, Any]:
    """Merges the `--set` pairs with the flags that were given. `Settings` converts and checks the values."""
    values: dict[str, Any] = {}
    for pair in pairs or []:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise VlmcdError(f"--set takes NAME=VALUE, such as alpha=0.5, and not {pair!r}.")
        values[name.replace("-", "_")] = value
    values |= {name: value for name, value in flags.items() if value is not None}
    for name in values.keys() & {"views", "coreset"}:
        values[name] = split_names(values[name])
    if "boxes" in values:
        values["boxes"] = [box.split(",") for box in values["boxes"].split(";")]
    if coreset:
        values["coreset"] = coreset_views(coreset)
    return values


def pictures_in(path: Path) -> list[Path]:
    """The pictures in a folder and its subfolders. If `path` is a file, it is the only one."""
    found = find_images(path) if path.is_dir() else [path]
    if not found:
        raise VlmcdError(f"There are no pictures in {path}.")
    return found


def printable(text: str) -> str:
    """Escapes control characters, so that a text cannot send commands to the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def tell(*messages: str | None) -> None:
    """Prints each message that is not empty to standard error."""
    for message in filter(None, messages):
        errors.print(printable(message))


def text_table(titles: Iterable[str], rows: Iterable[Iterable[str]], **style: Any) -> Table:
    """A table of texts from a user or a model. Long words are wrapped, and never cut off."""
    table = Table(*(Column(title, overflow="fold") for title in titles), **(style or {"box": None}))
    for row in rows:
        table.add_row(*map(printable, row))
    return table


def print_json(value: Any) -> None:
    text = value.model_dump_json() if isinstance(value, BaseModel) else json.dumps(value)
    print(text, file=_real_stdout.get(sys.stdout))


def progress_bar() -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    return Progress(
        *columns, TimeRemainingColumn(), console=errors, transient=True, disable=not errors.is_terminal
    )


def track(steps: Sequence[Any], title: str) -> Iterator[Any]:
    with progress_bar() as bar:
        yield from bar.track(steps, description=title)
