"""`vlmcd mine`."""

from pathlib import Path
from typing import Annotated

import typer

import vlmcd
from vlmcd.cli import common
from vlmcd.cli.common import output, printable
from vlmcd.errors import VlmcdError
from vlmcd.outputs import check_output


def mine(
    run: Annotated[Path, typer.Argument(help="A folder from `vlmcd eval`.")],
    kind: Annotated[
        str, typer.Option(help="Which answers to list: fixed, broken, or distance for the farthest views.")
    ] = "fixed",
    method: Annotated[str | None, typer.Option(help="An arm of rows.csv.", show_default="vscode")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many rows to list.")] = 10,
    item: Annotated[str | None, typer.Option(help="Only this item of rows.csv, whatever its kind.")] = None,
    seed: Annotated[int | None, typer.Option(help="With --item: which of the run's seeds.")] = None,
    save: Annotated[
        Path | None, typer.Option(help="Save the first row as a case to this .zip, or all to this folder.")
    ] = None,
    force: common.ForceOption = False,
    plugins: common.PluginOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """List the answers that a method fixed or broke in a run, and turn them into cases."""
    from vlmcd.evaluate.runs.mining import RunMiner, as_case

    opened = RunMiner(run)
    found = [opened.pick(item, method, seed)] if item else opened.find(kind, method)
    picks = found[:limit]
    rows = [
        {"question": p.item.prompt, "truth": p.item.best_answer, "before": p.before, "outcome": p.outcome}
        | {name: getattr(p.row, name) for name in ("item", "arm", "seed", "text", "selected", "distance")}
        for p in picks
    ]
    if as_json:
        common.print_json({"found": len(found), "rows": rows})
    else:
        arm = opened.arm(method).name
        titles = "Item", "Question", "Truth", "Without", arm, "View"
        table = common.text_table(titles, [])
        for pick in picks:
            view = f"{pick.row.selected} {pick.row.distance:.3f}" if pick.row.distance is not None else ""
            texts = pick.item.id, pick.item.prompt, pick.item.best_answer, pick.before, pick.row.text, view
            table.add_row(*map(printable, texts))
        output.print(table if picks else "", f"{len(picks)} of {len(found)} such rows for {arm}.")
    setup = opened.answers.run.setup
    common.tell(setup.model.caveat)
    if not save:
        return
    if not picks:
        raise VlmcdError("There is no such row to save: try another --kind or --method.")
    paths = [save / f"{pick.outcome}-{number}.zip" for number, pick in enumerate(picks, 1)]
    if save.suffix.lower() == ".zip":
        paths = [save]
    for path in paths:
        check_output(path, "case", [opened.sources.dataset.data], force)
    model = vlmcd.load(opened.sources.model, setup.model.precision)
    for pick, path in zip(picks, paths, strict=False):
        (case,) = as_case(model, setup, opened.sources, pick)
        vlmcd.save_case(case, path, force=force)
        common.tell(f"Saved {path}.")
