"""The numbers of one or more cases, as rows for a CSV file or a data frame."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence

from vlmcd.cases.document import AnyCase
from vlmcd.cases.edits import typed
from vlmcd.cases.explanations import DOUBTFUL
from vlmcd.cases.types import AskCase
from vlmcd.render import verdict
from vlmcd.render.pieces import false_objects, pieces
from vlmcd.settings import DISTANCE_NAMES

# Every file begins with these columns. Others follow if its cases have values for them.
COLUMNS = (
    *("case", "title", "prompt", "row", "variant", "text", "view", "selected", *DISTANCE_NAMES),
    *("step", "token_id", "token", "chosen", "probability", "contrast", "final", "kept"),
    *("moved", "end_probability"),
)
STEP_COLUMNS = {"view", "forced", "moved", "end_probability"}
CANDIDATE_COLUMNS = {"contrast", "final", "kept", "banned"}
JUDGED = {True: "right", False: "wrong", None: "not judged"}
CsvRow = dict[str, object]


def csv_bytes(cases: Sequence[AnyCase], files: Sequence[str] = ()) -> bytes:
    """Every row of every kind. `files` names the file that each case came from."""
    rows = [
        {"case": number, "row": kind, **row} | ({"file": files[number - 1]} if files else {})
        for number, case in enumerate(cases, 1)
        for kind in KINDS
        for row in _rows(case, kind)
    ]
    columns = list(dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)]))
    return spreadsheet([columns, *([row.get(name) for name in columns] for row in rows)])


def spreadsheet(rows: Iterable[Sequence[object]]) -> bytes:
    """A CSV file that is safe to open in Excel."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(as_cell, row) for row in rows)
    return buffer.getvalue().encode("utf-8-sig", errors="replace")  # Excel needs a byte order mark


def rows_of(cases: Sequence[AnyCase], kind: str) -> list[CsvRow]:
    return [{"case": number, **row} for number, case in enumerate(cases, 1) for row in _rows(case, kind)]


def as_cell(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    text = value.replace("\0", "\ufffd")
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) or text.startswith(("\t", "\r")) else text


def _rows(case: AnyCase, kind: str) -> Iterator[CsvRow]:
    """The rows of one kind. Each also names the model, so that it makes sense by itself."""
    shared: CsvRow = {"model": case.model.id, "approximate": case.model.approximate}
    if isinstance(case, AskCase):
        shared |= {"method": case.method, "truth": case.truth, "outcome": verdict.outcome(case)}
    return (row | shared for row in KINDS[kind](case))


def _text_rows(case: AnyCase) -> Iterator[CsvRow]:
    setup = case.model.model_dump(include={"revision", "precision"}) | {"arithmetic": case.model.label}
    for name, value in case.settings:
        setup[name] = ", ".join(map(str, value)) if isinstance(value, tuple) else value
    for name, text in case.texts.items():
        row: CsvRow = {"variant": name, "text": text.attributed, "words": text.words, "ended": text.ended}
        row["prompt"] = case.conversation if case.history else case.prompt_of(name)
        if isinstance(case, AskCase):
            row["judged"] = JUDGED[verdict.is_right(case, text)]
        else:
            adapter = case.adapter_of(name)
            row["adapter"] = adapter and f"{adapter.name}, step {adapter.step}"
            row["false_objects"] = ", ".join(sorted(false_objects(case, name)))
        yield row | typed(case) | {"credit": case.credit} | setup


def _view_rows(case: AnyCase) -> Iterator[CsvRow]:
    for view in case.views:
        distances = {str(name): value for name, value in view.distances.items()}
        yield {"view": view.name, "selected": view.name == case.selected, **distances, "note": view.note}


def _first_token_rows(case: AnyCase) -> Iterator[CsvRow]:
    for view in case.views:
        for token, probability in zip(case.first_tokens, view.probabilities, strict=True):
            yield {"view": view.name, "token_id": token.id, "token": token.text, "probability": probability}


def _step_rows(case: AnyCase) -> Iterator[CsvRow]:
    for name, text in case.texts.items():
        for number, step in enumerate(text.steps, 1):
            shared = {"variant": name, "step": number} | step.model_dump(include=STEP_COLUMNS)
            for each in step.candidates:
                token = {"token_id": each.id, "token": each.text, "chosen": each.id == step.token}
                numbers = {"probability": each.original} | each.model_dump(include=CANDIDATE_COLUMNS)
                yield shared | token | numbers


def _span_rows(case: AnyCase) -> Iterator[CsvRow]:
    """Marked words, with their place in the text."""
    for name, text in case.texts.items():
        if text.opening:
            yield _span(name, text.opening, 0, "forced", "the user's opening, not the model's words")
        for piece in pieces(case, name):
            if piece.false or piece.marked:
                note = "marked" if piece.marked is not None else f"no {piece.object} is in the picture"
                yield _span(name, piece.text, piece.start, "false" if piece.false else "true", note)
        for claim in text.claims or ():
            unmarked = "unmarked" if claim.support < DOUBTFUL else "supported"
            found = _span(
                name, claim.text, claim.start, "doubtful" if claim.doubtful else unmarked, claim.says
            )
            yield found | claim.model_dump(include={"support", "kind", "rival"})
        for revision in text.revisions:
            start = text.offset(revision.at)
            yield _span(name, revision.struck, start, "struck", revision.note) | {"end": start}


def _span(name: str, words: str, start: int, mark: str, note: str) -> CsvRow:
    place = {"start": start, "end": start + len(words)}
    return {"variant": name, "text": words, **place, "mark": mark, "note": note}


def _word_rows(case: AnyCase) -> Iterator[CsvRow]:
    for name, text in case.texts.items():
        yield from ({"variant": name, **word.model_dump()} for word in text.scored_words)


def _map_rows(case: AnyCase) -> Iterator[CsvRow]:
    """A row for each cell of each map. Its centre, x and y, runs from 0 to 1 from the picture's top left."""
    for name, text in case.texts.items():
        for found in text.maps:
            word = {"variant": name, **found.model_dump(include={"text", "start", "end", "for_yes"})}
            for y, values in enumerate(found.heat):
                for x, heat in enumerate(values):
                    centre = {"x": (x + 0.5) / len(values), "y": (y + 0.5) / len(found.heat)}
                    yield word | centre | {"heat": heat}


KINDS: dict[str, Callable[[AnyCase], Iterator[CsvRow]]] = {
    "text": _text_rows,
    "view": _view_rows,
    "first_token": _first_token_rows,
    "step": _step_rows,
    "span": _span_rows,
    "word": _word_rows,
    "map": _map_rows,
}
