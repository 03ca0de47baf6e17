"""`vlmcd debias`: trains an adapter, and prints a line for each step."""

from pathlib import Path
from typing import Annotated

import typer

import vlmcd
from vlmcd.adapters.format import CHECKPOINT_FILE, RECIPES, LogRow
from vlmcd.cli import common
from vlmcd.cli.common import errors, output
from vlmcd.errors import VlmcdError
from vlmcd.images import find_images
from vlmcd.outputs import check_folder
from vlmcd.settings import DEFAULT_MODEL, look_up


def describe(row: LogRow) -> str:
    end = "none" if row.end_log_probability is None else f"{row.end_log_probability:.2f}"
    return (
        f"step {row.step:4}  tokens {row.tokens:5.1f}  ended {row.ended:4.0%}  log p(EOS) {end:>5}  "
        f"log p(text) {row.text_log_probability:.2f}  repetition {row.repetition:.0%}"
    )


def debias(
    folder: Annotated[Path, typer.Argument(help="A folder of pictures. They need no labels.")],
    out: Annotated[Path, typer.Option(help="The adapter's folder. The same command resumes a run.")],
    model: common.ModelOption = DEFAULT_MODEL,
    precision: common.PrecisionOption = "auto",
    preset: Annotated[str, typer.Option(help="default, or paper for the paper's recipe.")] = "default",
    seed: common.SeedOption = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Any part of the recipe, such as target_tokens=40."),
    ] = None,
) -> None:
    """Train an EOS adapter on a folder of pictures."""
    recipe = look_up("preset", preset, RECIPES).changed(**common.parse_settings(pairs, seed=seed))
    if not find_images(folder):
        raise VlmcdError(f"There are no pictures in {folder}.")
    check_folder(out, CHECKPOINT_FILE)
    loaded = vlmcd.load(model, precision)
    with common.progress_bar() as bar:
        task = bar.add_task("Caption length, in tokens", total=recipe.target_tokens)

        def report(row: LogRow) -> None:
            errors.print(describe(row))
            bar.update(task, completed=round(row.tokens))

        try:
            outcome = loaded.debias(folder, out, on_step=report, **dict(recipe))
        except KeyboardInterrupt:
            errors.print("The steps so far are saved: the same command resumes.")
            raise
    common.tell(*(f"Left out: {reason}" for reason in outcome.unreadable))
    output.print(f"{outcome.message} Try it: vlmcd caption IMAGE --adapter {out}", soft_wrap=True)
