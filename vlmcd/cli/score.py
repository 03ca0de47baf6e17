"""`vlmcd score`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from vlmcd.cli import common
from vlmcd.cli.common import output, printable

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
            help="COCO's annotations, a table of objects, or POPE's questions, if the file lacks its truth.",
        ),
    ] = None,
    synonyms: SynonymsOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Score what any program has already written: captions by CHAIR, or answers to POPE."""
    from vlmcd.evaluate.datasets.written import holds_captions

    if holds_captions(file, truth):
        score_captions(file, truth, synonyms, as_json)
    else:
        score_answers(file, truth, as_json)


def score_captions(file: Path, truth: Path | None, synonyms: Path | None, as_json: bool) -> None:
    from vlmcd.evaluate.datasets.written import read_written_captions
    from vlmcd.evaluate.metrics.chair import chair
    from vlmcd.text.vocabulary import Vocabulary

    vocabulary = Vocabulary.from_file(synonyms) if synonyms else None
    answers = read_written_captions(file, vocabulary, truth)
    figures = chair(((answer.text, answer.item.objects or ()) for answer in answers), vocabulary)
    empty = sum(not answer.text for answer in answers)
    if as_json:
        common.print_json(figures | {"captions": len(answers), "empty": empty})
        return
    table = Table.grid(padding=(0, 2))
    table.add_row("CHAIRs", f"{figures['chair_s']:5.1f}%", "of the captions name an absent object")
    table.add_row("CHAIRi", f"{figures['chair_i']:5.1f}%", "of the objects named are absent")
    table.add_row("Recall", f"{figures['recall']:5.1f}%", "of the objects present are named")
    table.add_row("Captions", f"{len(answers):5,}", f"of which {empty:,} empty" if empty else "")
    output.print(table)


def score_answers(file: Path, truth: Path | None, as_json: bool) -> None:
    from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
    from vlmcd.evaluate.datasets.written import read_written_answers
    from vlmcd.evaluate.metrics.scoring import summarise
    from vlmcd.evaluate.reports.tables import metric_title

    answers, unanswered = read_written_answers(file, truth)
    total, splits = summarise(BENCHMARKS["pope"], answers)
    if as_json:
        common.print_json(total | {"unanswered": unanswered, "splits": splits})
        return
    table = Table("Split", *map(metric_title, total), box=None)
    for split, figures in [*splits.items(), *[("in total", total)] * (len(splits) > 1)]:
        values = (figures.get(name) for name in total)
        cells = (f"{v:.1f}" if isinstance(v, float) else "" if v is None else f"{v:,}" for v in values)
        table.add_row(printable(split), *cells)
    output.print(table)
    if unanswered:
        output.print(f"{unanswered:,} of the questions have no answer, and no score counts them.")
