"""`vlmcd score`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from vlmcd.cli import common

SynonymsOption = Annotated[
    Path | None, typer.Option(help="CHAIR's synonyms.txt, instead of our own words for COCO's classes.")
]


def score(
    file: Annotated[Path, typer.Argument(help="JSON Lines, or a table, of image, caption and objects.")],
    synonyms: SynonymsOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Score captions that are already written: how often do they name objects that are not there?"""
    from vlmcd.evaluate.datasets.captions import read_written_captions
    from vlmcd.evaluate.metrics.chair import Vocabulary, chair

    vocabulary = Vocabulary.from_file(synonyms) if synonyms else None
    answers = read_written_captions(file, vocabulary)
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
    common.output.print(table)
