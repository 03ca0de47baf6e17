"""`vlmcd eval` and `vlmcd report`."""

import itertools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from vlmcd.cli import common
from vlmcd.cli.common import errors, output, printable
from vlmcd.cli.coreset import BenchmarkArgument, CoresetOption, DataArgument, ImagesOption, StyleOption, track
from vlmcd.cli.score import SynonymsOption
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.runs.coreset import coreset_views
from vlmcd.settings import DEFAULT_MODEL, Precision

if TYPE_CHECKING:
    from vlmcd.evaluate.reports.report import Report
    from vlmcd.evaluate.reports.tables import Table as ReportTable

TONES = {"": "", "better": "bold green", "worse": "bold red"}
BRIEF_SECTIONS = ("scores", "same", "costs")


def print_table(table: "ReportTable") -> None:
    """Where the window is narrow, an interval goes under its value. A pipe gets whole lines."""

    def draw(separator: str) -> Table:
        columns = [
            Column(printable(title), justify="left" if n < table.text_columns else "right", overflow="fold")
            for n, title in enumerate(table.columns)
        ]
        grid = Table(*columns, box=box.SIMPLE_HEAD, padding=0)
        for row in table.rows:
            grid.add_row(
                *(Text(printable(f"{c.text}{separator}{c.detail}".strip()), TONES[c.tone]) for c in row)
            )
        return grid

    width = output.measure(draw(" "), options=output.options.update_width(1000)).maximum
    if table.title:
        output.print(f"\n {printable(table.title)}", style="italic")
    if output.is_terminal:
        output.print(draw(" " if width <= output.width else "\n"))
    else:
        Console(width=width, markup=False, emoji=False).print(draw(" "))


def print_report(report: "Report", everything: bool) -> None:
    from vlmcd.evaluate.reports.sections import sections
    from vlmcd.evaluate.reports.sentences import notes, summary, verdict

    output.print(printable(report.title), style="bold")
    output.print(printable(summary(report)))
    for section in sections(report):
        if everything or section.key in BRIEF_SECTIONS:
            output.print(f"\n{section.title}", style="bold")
            output.print(section.note, style="dim")
            for table in section.tables:
                print_table(table)
    for note in [verdict(report), *notes(report)]:
        output.print(printable(note))


def words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def parse_variations(texts: list[str] | None) -> list[dict[str, Any]]:
    """`sample=true top_p=0.5,0.9` is two variations. Views within one value are joined with +."""
    variations = []
    for text in texts or []:
        pairs = [pair.partition("=") for pair in re.sub(r"\s*([,=])\s*", r"\1", text).split()]
        if not pairs or not all(values for _, _, values in pairs):
            raise VlmcdError(f"--vary takes NAME=VALUE,VALUE, such as distance=l1,kl, and not {text!r}.")
        choices = [[f"{name}={v.replace('+', ',')}" for v in values.split(",")] for name, _, values in pairs]
        variations += [common.parse_settings(list(chosen)) for chosen in itertools.product(*choices)]
    return variations


def evaluate(
    benchmark: BenchmarkArgument,
    data: DataArgument,
    out: Annotated[Path, typer.Option(help="The run's folder. The same command resumes it.")],
    methods: Annotated[
        str | None,
        typer.Option("--methods", "--method", "--variants", help="Methods or caption variants, or all."),
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES", help="Also run with these, such as sample=true or distance=l1,kl."
        ),
    ] = None,
    seeds: Annotated[str, typer.Option("--seeds", "--seed", help="Such as 0,1,2. They are pooled.")] = "",
    limit: Annotated[
        int | None, typer.Option(min=1, help="About this many questions, over all categories.")
    ] = None,
    images: ImagesOption = None,
    style: StyleOption = None,
    coreset: CoresetOption = None,
    adapter: Annotated[Path | None, typer.Option(help="For captions: a folder from `vlmcd debias`.")] = None,
    stages: Annotated[
        bool, typer.Option("--stages", help="For captions: the adapter's earlier stages too.")
    ] = False,
    prompt: Annotated[str | None, typer.Option(help="For captions: instead of the adapter's own.")] = None,
    synonyms: SynonymsOption = None,
    cost: Annotated[bool, typer.Option(help="Also measure each method's time and memory alone.")] = True,
    model: common.ModelOption = DEFAULT_MODEL,
    precision: common.PrecisionOption = "auto",
    preset: common.PresetOption = "default",
    pairs: common.SetOption = None,
    rule: common.RuleOption = None,
    plugins: common.PluginOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Measure methods on a benchmark, always beside plain greedy decoding and the cutoff alone."""
    from vlmcd.evaluate.datasets.dataset import Dataset
    from vlmcd.evaluate.runs.request import Request

    if not all(seed.isdecimal() for seed in words(seeds)):
        raise VlmcdError(f"--seeds takes whole numbers, such as 0,1,2, and not {seeds!r}.")
    request = Request(
        Dataset(benchmark=benchmark, data=data, images=images, synonyms=synonyms, limit=limit),
        methods=words(methods or ""),
        variations=parse_variations(vary),
        seeds=[int(seed) for seed in words(seeds)],
        preset=preset,
        changes=common.parse_settings(pairs, rule=rule)
        | ({"coreset": coreset_views(coreset)} if coreset else {}),
        style=style,
        model=model,
        precision=cast(Precision, precision),
        adapter=adapter,
        stages=stages,
        prompt=prompt,
        cost=cost,
    )
    try:
        from vlmcd.evaluate.runs import runner

        result = runner.evaluate(request, out, track)
    except KeyboardInterrupt:
        errors.print("The answers so far are saved: the same command resumes.")
        raise
    if result is None:
        return
    if as_json:
        print(result.model_dump_json())
    else:
        print_report(result, everything=False)
    errors.print(printable(f"The whole report is {out / 'report.html'}, and every answer is in rows.csv."))


def report(
    run: Annotated[
        str, typer.Argument(help="A run's folder, its report.json, or the name of a shipped run.")
    ],
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print the tables as Markdown.")] = False,
    as_json: common.JsonOption = False,
) -> None:
    """Print all the tables of a finished run."""
    from vlmcd.evaluate.reports.files import markdown
    from vlmcd.evaluate.reports.report import open_report, shipped_reports

    opened = open_report(Path(run) if Path(run).exists() else shipped_reports().get(run, Path(run)))
    if as_json:
        print(opened.model_dump_json())
    elif as_markdown:
        print(printable(markdown(opened)))
    else:
        print_report(opened, everything=True)
