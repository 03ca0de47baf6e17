"""The numbers of one or more cases, as one CSV table."""

import csv
import io
from collections.abc import Iterator, Sequence

from vlmcd.cases.document import AnyCase
from vlmcd.cases.types import AskCase, Text
from vlmcd.settings import DISTANCE_NAMES

COLUMNS = (
    *("case", "title", "prompt", "row", "variant", "text", "view", "selected", *DISTANCE_NAMES),
    *("step", "token_id", "token", "chosen", "probability", "contrast", "final", "kept"),
    *("moved", "end_probability"),
)
Row = dict[str, object]


def csv_bytes(cases: Sequence[AnyCase]) -> bytes:
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, COLUMNS)
    writer.writeheader()
    for number, case in enumerate(cases, 1):
        for row in _rows(case):
            writer.writerow({"case": number, **{name: as_cell(value) for name, value in row.items()}})
    return buffer.getvalue().encode("utf-8-sig", errors="replace")  # Excel needs the mark to read UTF-8


def as_cell(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    text = value.replace("\0", "\ufffd")
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) or text.startswith(("\t", "\r")) else text


def _rows(case: AnyCase) -> Iterator[Row]:
    written: list[tuple[str, str, Text]]
    if isinstance(case, AskCase):
        texts = {"plain": case.plain, case.method: case.contrasted}
        written = [(name, case.prompt, text) for name, text in texts.items()]
    else:
        written = [(name, caption.prompt, caption) for name, caption in case.captions.items()]
    for name, prompt, text in written:
        yield {"row": "text", "title": case.title, "prompt": prompt, "variant": name, "text": text.text}
    if isinstance(case, AskCase):
        yield from _view_rows(case)
    for name, _, text in written:
        yield from _step_rows(name, text)


def _view_rows(case: AskCase) -> Iterator[Row]:
    for view in case.views:
        distances = {str(name): value for name, value in view.distances.items()}
        yield {"row": "view", "view": view.name, "selected": view.name == case.selected, **distances}
    for view in case.views:
        for token, probability in zip(case.first_tokens, view.probabilities, strict=True):
            yield {
                "row": "first_token",
                "view": view.name,
                "token_id": token.id,
                "token": token.text,
                "probability": probability,
            }


def _step_rows(name: str, text: Text) -> Iterator[Row]:
    for number, step in enumerate(text.steps, 1):
        for candidate in step.candidates:
            yield {
                "row": "step",
                "variant": name,
                "view": step.view,
                "step": number,
                "token_id": candidate.id,
                "token": candidate.text,
                "chosen": candidate.id == step.token,
                "probability": candidate.original,
                "contrast": candidate.contrast,
                "final": candidate.final,
                "kept": candidate.kept,
                "moved": step.moved,
                "end_probability": step.end_probability,
            }
