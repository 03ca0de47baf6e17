"""`vlmcd export` and `vlmcd rerun`: what can be done with a saved case."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

import vlmcd
from vlmcd.adapters.format import Adapter
from vlmcd.cases.diff import CaseComparison, compare_cases
from vlmcd.cases.document import AnyCase
from vlmcd.cases.file import open_case, save_case
from vlmcd.cli import common
from vlmcd.cli.common import output, printable
from vlmcd.errors import VlmcdError
from vlmcd.outputs import check_output
from vlmcd.render.study import PANELS, TWO_COLUMNS
from vlmcd.settings import Precision

MOST_CASES_AT_FULL_SIZE = 20  # a whole class's phone photos would take gigabytes of memory


def export(
    cases: Annotated[list[Path], typer.Argument(metavar="CASE.zip...")],
    out: Annotated[Path, typer.Option(help="A .html, .png, .pdf, .svg, .tex or .csv file.")],
    title: Annotated[str, typer.Option(help="A heading.")] = "",
    width: Annotated[
        float, typer.Option(help="A figure's width in inches: 3.3 is one column.")
    ] = TWO_COLUMNS,
    panels: Annotated[str | None, typer.Option(help=f"Some of {', '.join(PANELS)}, with commas.")] = None,
    reference: Annotated[
        list[str] | None, typer.Option(help="A true caption to show. Give one for each picture.")
    ] = None,
    variants: Annotated[str | None, typer.Option(help="The captions to show, with commas.")] = None,
    force: common.ForceOption = False,
) -> None:
    """Turn saved cases into one figure, an offline HTML page or a table. No model is needed."""
    from vlmcd.render.export import write_export  # no other command should wait for the templates

    layout: dict[str, Any] = {
        name: text.split(",") for name, text in (("panels", panels), ("variants", variants)) if text
    }
    check_output(out, out.suffix.lower().removeprefix("."), cases, force=True)
    opened = _open_all(cases)
    layout |= {"width": width, "reference": reference}
    common.tell(write_export(list(opened.values()), out, title, list(opened), force, **layout))
    skipped = len(set(cases)) - len(opened)
    common.tell(f"Wrote {out}{f', without {skipped} of the files' if skipped else ''}.")
    if skipped:
        raise typer.Exit(1)


def _open_all(paths: list[Path]) -> dict[Path, AnyCase]:
    """Skips a file that cannot be opened, with a message, unless it is the only one."""
    opened = {}
    for path in paths:
        try:
            opened[path] = open_case(path)
        except VlmcdError as error:
            if len(paths) == 1:
                raise
            common.tell(f"Skipped: {error}")
            continue
        if len(paths) > MOST_CASES_AT_FULL_SIZE:
            opened[path].image.thumbnail((1024, 1024))
    return opened


def print_comparison(comparison: CaseComparison) -> None:
    if differences := comparison.setup + comparison.results:
        output.print(common.text_table(("", "Saved", "Now"), differences), "")
    output.print(comparison.sentence)


def rerun(
    path: Annotated[Path, typer.Argument(metavar="CASE.zip")],
    model: Annotated[
        str | None, typer.Option(help="A Hub id or a folder, instead of the case's own.")
    ] = None,
    precision: Annotated[
        str | None, typer.Option(help="A precision to use instead of the case's own.")
    ] = None,
    adapter: Annotated[Path | None, typer.Option(help="The folder of an adapter of your own.")] = None,
    save: Annotated[Path | None, typer.Option(help="Save the new case to this .zip file.")] = None,
    force: common.ForceOption = False,
    plugins: common.PluginOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Run a saved case again, and see what differs."""
    case = open_case(path)
    opened_adapter = Adapter.open(adapter) if adapter else None
    if save:
        check_output(save, "case", [path], force)
    name = model or case.model.id
    if model is None and "/" not in name:  # a case stores a model folder's name, but not its path
        raise VlmcdError(f"This case was run on the folder {printable(name)}: say where it is with --model.")
    from vlmcd.tasks import last
    from vlmcd.tasks.rerun import rerun as run_again

    loaded = vlmcd.load(name, cast(Precision, precision or case.model.precision))
    new = last(run_again(loaded.backend, case, opened_adapter))
    comparison = compare_cases(case, new)
    if as_json:
        parts = {"setup": comparison.setup, "results": comparison.results}
        differences = {part: [row._asdict() for row in rows] for part, rows in parts.items()}
        common.print_json({"same_tokens": comparison.same_tokens, **differences})
    else:
        print_comparison(comparison)
    common.tell(new.model.caveat)
    if save:
        save_case(new, save, force=force)
