"""`vlmcd verify`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from vlmcd.cli import common
from vlmcd.cli.common import output, printable
from vlmcd.errors import VlmcdError
from vlmcd.settings import DEFAULT_MODEL


def verify(
    model: Annotated[str, typer.Argument(envvar="VLMCD_MODEL", help="A Hub id or a folder.")] = DEFAULT_MODEL,
    precision: common.PrecisionOption = "auto",
    picture: Annotated[Path | None, typer.Option(help="A picture to use instead of the example cat.")] = None,
    as_json: common.JsonOption = False,
) -> None:
    """Check that a model gives the same logits, text and end token here as in plain transformers."""
    from vlmcd.examples.gallery import example
    from vlmcd.images import load_image
    from vlmcd.tasks.verify import verify

    info, limit, checks = verify(model, precision, load_image(picture or example("cat.jpg").picture))
    if as_json:
        common.print_json({"model": info.model_dump(), "limit": limit, "checks": [*map(asdict, checks)]})
    else:
        output.print(printable(f"{info.id}: {info.family}, {info.label}, on {info.device}"))
        titles = "Check", "vlmcd", "transformers", "Finding", ""
        rows = ((c.name, c.ours, c.theirs, c.finding, "ok" if c.passed else "FAILED") for c in checks)
        output.print(common.text_table(titles, rows, show_lines=True))
        output.print(f"Each row shows the probability that differs most. The limit here is {limit:g}.")
    if not all(check.passed for check in checks):
        raise VlmcdError("vlmcd and transformers disagree on this model: do not rely on its results.")
