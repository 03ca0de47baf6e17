"""`vlmcd score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from vlmcd.cli import common
from vlmcd.cli.common import output, printable
from vlmcd.errors import VlmcdError
from vlmcd.text.vocabulary import Vocabulary
from vlmcd.text.words import is_unfinished

if TYPE_CHECKING:
    from vlmcd.evaluate.datasets.written import WrittenFile

SynonymsOption = Annotated[
    Path | None, typer.Option(help="CHAIR's synonyms.txt, instead of our own words for COCO's classes.")
]


def score(
    file: Annotated[Path, typer.Argument(help="A table of captions, or of answers to POPE.")],
    truth: Annotated[
        Path | None,
        typer.Option(
            "--truth",
            "--annotations",
            help="If the file has no labels: COCO's annotations, a table of objects or POPE's questions.",
        ),
    ] = None,
    column: Annotated[str | None, typer.Option(help="The column that holds what the model wrote.")] = None,
    truth_column: Annotated[str | None, typer.Option(help="The column of true labels or objects.")] = None,
    synonyms: SynonymsOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Score what any program has already written: captions by CHAIR, or answers to POPE."""
    from vlmcd.evaluate.datasets.written import WrittenFile

    if truth and truth_column:
        raise VlmcdError("Give either --truth or --truth-column, and not both.")
    written = WrittenFile(file, column, truth_column)
    if written.holds_captions(truth):
        figures, table = _score_captions(written, truth, synonyms)
    else:
        figures, table = _score_answers(written, truth)
    if as_json:
        common.print_json(figures | {"column": written.column, "truth_column": written.truth_column})
    else:
        against = truth.name if truth else f"`{written.truth_column}`"
        output.print(printable(f"Scored the column `{written.column}` against {against}."), table)


def _score_captions(
    written: "WrittenFile", truth: Path | None, synonyms: Path | None
) -> tuple[dict[str, Any], RenderableType]:
    from vlmcd.evaluate.metrics.chair import chair

    vocabulary = Vocabulary.from_file(synonyms) if synonyms else None
    answers = written.read_captions(truth, vocabulary)
    figures = chair(((answer.text, answer.item.objects or ()) for answer in answers), vocabulary)
    empty = sum(not answer.text for answer in answers)
    unfinished = 100 * sum(is_unfinished(answer.text) for answer in answers) / len(answers)
    table = Table.grid(padding=(0, 2))
    table.add_row("CHAIRs", f"{figures['chair_s']:5.1f}%", "of the captions name an absent object")
    table.add_row("CHAIRi", f"{figures['chair_i']:5.1f}%", "of the objects named are absent")
    table.add_row("Recall", f"{figures['recall']:5.1f}%", "of the objects present are named")
    table.add_row(
        "Unfinished", f"{unfinished:5.1f}%", "of the captions end without a full stop, as if cut off"
    )
    table.add_row("Captions", f"{len(answers):5,}", f"of which {empty:,} empty, counted as naming no object")
    return figures | {"captions": len(answers), "empty": empty, "unfinished": unfinished}, table


def _score_answers(written: "WrittenFile", truth: Path | None) -> tuple[dict[str, Any], RenderableType]:
    from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
    from vlmcd.evaluate.metrics.scoring import summarise
    from vlmcd.evaluate.reports.tables import metric_title

    answers, unanswered = written.read_answers(truth)
    total, splits = summarise(BENCHMARKS["pope"], answers)
    columns = splits | ({"in total": total} if len(splits) > 1 else {})
    table = Table("", *(Column(Text(printable(split)), justify="right") for split in columns), box=None)
    for name in total:
        values = (figures.get(name) for figures in columns.values())
        cells = (f"{v:.1f}" if isinstance(v, float) else "" if v is None else f"{v:,}" for v in values)
        table.add_row(metric_title(name), *cells)
    notes = [
        f"{total['unparsable']:,} of the answers could not be read as yes or no. Such answers count as yes.",
        "The official figures use POPE's own rule, which takes “No!” and “**No**” for a yes.",
    ]
    if unanswered:
        notes.append(f"{unanswered:,} of the questions have no answer, and no score counts them.")
    extras = {"unparsable_counted_as": "yes", "unanswered": unanswered, "splits": splits}
    return total | extras, Group(table, *notes)
