"""`vlmcd coreset`, and the options that it shares with `eval` and `ask`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from rich.table import Table

from vlmcd.cli import common
from vlmcd.cli.common import errors, output, printable
from vlmcd.evaluate.runs.coreset import PRESETS, TAU, kept_views, threshold
from vlmcd.outputs import check_output, write_output
from vlmcd.settings import DEFAULT_MODEL, Precision

BenchmarkArgument = Annotated[
    str,
    typer.Argument(
        help="Questions: pope, mme, mmbench, vqav2, hallusionbench, mmvp, amber or custom. "
        "Captions: captions, amber-generative, docci, dci, finecapeval or urban1k."
    ),
]
DataArgument = Annotated[Path, typer.Argument(help="The benchmark's own file or folder.")]
ImagesOption = Annotated[Path | None, typer.Option(help="The pictures' folder, if it is not near the data.")]
StyleOption = Annotated[
    str | None, typer.Option(help="yes-no, one-word, letter or free, instead of the benchmark's own.")
]
CoresetOption = Annotated[
    str | None,
    typer.Option(help=f"The coreset method's views: a file from `vlmcd coreset`, or {', '.join(PRESETS)}."),
]


def track(steps: Sequence[Any], title: str) -> Iterator[Any]:
    with common.progress_bar() as bar:
        yield from bar.track(steps, description=title)


def coreset(
    benchmark: BenchmarkArgument,
    data: DataArgument,
    out: Annotated[
        Path | None, typer.Option(help="Save the result to this .json file, for --coreset.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The size of the sample, in questions.")] = 100,
    tau: Annotated[
        float, typer.Option(min=0, max=1, help="Keep a view with this much of an even share.")
    ] = TAU,
    images: ImagesOption = None,
    style: StyleOption = None,
    model: common.ModelOption = DEFAULT_MODEL,
    precision: common.PrecisionOption = "auto",
    seed: common.SeedOption = None,
    pairs: common.SetOption = None,
    force: common.ForceOption = False,
    plugins: common.PluginOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Find the views that VSCoDe seldom selects on a benchmark, and can do without."""
    from vlmcd.evaluate.datasets.dataset import Dataset
    from vlmcd.evaluate.runner import count_selections
    from vlmcd.evaluate.runs.experiment import Experiment

    if out:
        check_output(out, "coreset", [data], force)
    experiment = Experiment(
        Dataset(benchmark=benchmark, data=data, images=images, limit=limit),
        changes=common.parse_settings(pairs, seed=seed),
        style=style,
        model=model,
        precision=cast(Precision, precision),
    )
    counts, notes = count_selections(experiment, track)
    for note in notes:
        errors.print(printable(note))
    kept = kept_views(counts, tau)
    total = sum(counts.values())
    least = threshold(counts, tau)
    result = {"coreset": kept, "counts": counts, "questions": total, "tau": tau, "threshold": least}
    if as_json:
        common.print_json(result)
    else:
        table = Table("View", "Selected", "Share", "", box=None)
        for view, count in counts.items():
            table.add_row(view, str(count), f"{count / total:.1%}", "kept" if view in kept else "dropped")
        output.print(table, f"\nA view is kept if it has at least {least:.1f} selections of {total}.")
        output.print(f"Use these with --method coreset --set coreset={','.join(kept)}")
    if out:
        write_output(out, json.dumps(result, indent=1).encode(), "coreset", force=force)
