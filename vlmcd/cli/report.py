"""`vlmcd report`, and how a report is printed."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from vlmcd.cli import common
from vlmcd.cli.common import output, printable
from vlmcd.errors import VlmcdError
from vlmcd.settings import look_up

if TYPE_CHECKING:
    from vlmcd.evaluate.reports.report import Report
    from vlmcd.evaluate.reports.tables import Table as ReportTable

BOLD_MEANS = "A value in bold clearly differs from that of its run's first method."
TONES = {"": "", "better": "bold green", "worse": "bold red", "different": "bold"}


def print_table(table: "ReportTable") -> None:
    """In a narrow terminal, each interval is printed under its value. Piped output is never wrapped."""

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

    output.print(printable(report.heading), style="bold")
    output.print(printable(summary(report)))
    for section in sections(report):
        if everything or section.brief:
            output.print(f"\n{section.title}", style="bold")
            output.print(section.note, style="dim")
            for table in section.tables:
                print_table(table)
            for name, meaning in section.terms.items():
                output.print(f"{name}: {meaning}", style="dim")
    for note in [verdict(report), *notes(report)]:
        output.print(printable(note))


def open_reports(runs: Sequence[str]) -> dict[str, "Report"]:
    """The reports under their folders' names, or under their paths if two folders have the same name."""
    from vlmcd.evaluate.reports.report import open_report, shipped_reports
    from vlmcd.evaluate.runs.folder import REPORT

    paths = {run: Path(run) if Path(run).exists() else shipped_reports().get(run, Path(run)) for run in runs}
    names = [(p.resolve().parent if p.name == REPORT else p.resolve()).name for p in paths.values()]
    return {
        name if names.count(name) == 1 else run: open_report(path)
        for name, (run, path) in zip(names, paths.items(), strict=True)
    }


def report(
    runs: Annotated[
        list[str], typer.Argument(help="Runs' folders, their report.json files, or names of shipped runs.")
    ],
    metrics: Annotated[str, typer.Option(help="The columns, such as cider,capture,words,time.")] = "",
    categories: Annotated[
        bool, typer.Option("--categories", help="A column for each category of the first metric.")
    ] = False,
    changes: Annotated[bool, typer.Option("--changes", help="Also show each change's interval.")] = False,
    section: Annotated[
        str | None, typer.Option(help="Only this part of each run's report, such as selections or net.")
    ] = None,
    as_latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX, in booktabs style.")] = False,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print the tables as Markdown.")] = False,
    as_json: common.JsonOption = False,
) -> None:
    """Print all the tables of a finished run, or compare several runs in one table."""
    from vlmcd.evaluate.reports.files import markdown, table_markdown
    from vlmcd.evaluate.reports.latex import side_by_side_latex, table_latex
    from vlmcd.evaluate.reports.sections import sections
    from vlmcd.evaluate.reports.sentences import summary
    from vlmcd.evaluate.reports.side_by_side import side_by_side

    chooses_columns = bool(metrics or categories or changes)
    if as_latex + as_markdown + as_json > 1:
        raise VlmcdError("Choose one of --latex, --markdown and --json.")
    if chooses_columns + bool(section) + as_json > 1:
        raise VlmcdError("--section and --json each go alone, without --metrics, --categories or --changes.")

    def show(table: "ReportTable", notes: Sequence[str]) -> None:
        if as_latex or as_markdown:
            print(printable((table_latex if as_latex else table_markdown)(table, notes)))
        else:
            print_table(table)
            output.print(printable("\n".join(notes)), style="dim")

    reports = open_reports(runs)
    first, *others = reports.values()
    if as_json and others:
        common.print_json({name: each.model_dump(mode="json") for name, each in reports.items()})
    elif as_json:
        common.print_json(first)
    elif section:
        for name, each in reports.items():
            chosen = look_up(f"section of {name}", section, {part.key: part for part in sections(each)})
            for table in chosen.tables:
                show(table, [f"{name}: {summary(each)}", chosen.note])
    elif others or chooses_columns or as_latex:
        together = side_by_side(reports, common.split_names(metrics), categories, changes)
        if as_latex:
            print(printable(side_by_side_latex(together)))
        else:
            show(together.table(), [BOLD_MEANS, *together.notes])
    elif as_markdown:
        print(printable(markdown(first)))
    else:
        print_report(first, everything=True)
