"""Reads the true answers and the options in a user's table. An ambiguous cell is refused."""

import re
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS

from vlmcd.evaluate.datasets.records import TableRow
from vlmcd.evaluate.items import Item
from vlmcd.text.judging import Verdict, judge
from vlmcd.text.normalising import normalise
from vlmcd.text.typed_truths import SHORT_YES_NO, asks_yes_no, bare_truth, spelled_out_truth, typed_yes_no

_WORDS = r"[^\W\d]{2,}(?:[ -][^\W\d]+){0,2}"
_ONE_OR_SEVERAL = re.compile(rf"{_WORDS}(?:(?:\s*[,;\n]\s*| or |\s*/\s*(?=\w{{3}})){_WORDS})+")
_SPREADSHEET_FAULT = re.compile(r"#(N/A|NAME\?|VALUE!|REF!|DIV/0!|NUM!|NULL!|#+)|nan|NaN|<NA>")
_DECIMAL_COMMA = re.compile(r"-?\d+,(\d{1,2}|\d{4,})")
_THREE_DIGITS = re.compile(r"-?[1-9]\d{0,2}([.,])(\d{3})")
_OPTION_COLUMN = re.compile(r"(?:(?:option|choice|opt|answer|ans)_?)?([a-j])|(?:option|choice|opt)_?(\d)")
_NO_OPTIONS = ("image", "question", "answer", "category", "id", "index", "question_id", "group", "history")
_LETTERED = re.compile(r"(?:option )?\(?([A-Z])(?:[.):]\s*(.*))?", re.IGNORECASE | re.DOTALL)


def judge_short_answer(item: Item, text: str) -> Verdict:
    return judge(text, item.truth, item.prompt)


def yes_or_no(record: TableRow, column: str) -> str:
    """Reads the label of a benchmark whose only answers are yes and no."""
    label = record.text(column)
    if found := typed_yes_no(label):
        return found
    raise record.fault(f"the label must be yes or no, not {label[:40]!r}")


def read_options(record: TableRow) -> tuple[str, ...]:
    """Reads options from columns such as A and B or option_1 and option_2, or from a list in `options`."""
    if isinstance(by_letter := record.values.get("options"), dict):
        options = [TableRow(record.place, by_letter).optional(letter) for letter in sorted(by_letter)]
    elif record.listed("options") is None and record.optional("options"):
        options = [part.strip() for part in re.split(r"[|;\n]", record.text("options"))]
    elif not (options := list(record.listed("options") or ())):
        columns = {m[1] or m[2]: name for name in record.values if (m := _OPTION_COLUMN.fullmatch(name))}
        if {"a", "b"} <= columns.keys() or {"1", "2"} <= columns.keys() or {"0", "1"} <= columns.keys():
            options = [record.optional(columns[key]) for key in sorted(columns)]
    while options and options[-1] in ("", "nan"):  # the Hub's MMBench writes nan for no option
        options.pop()
    if options and not (2 <= len(options) <= len(LETTERS) and all(options)):
        raise record.fault("a question needs two or more options, from A on without a gap (in one cell: x|y)")
    labels = [_LETTERED.fullmatch(option) for option in options]
    if all(m and m[2] and m[1].upper() == letter for m, letter in zip(labels, LETTERS, strict=False)):
        return tuple(label[2] for label in labels if label)
    return tuple(options)


def read_truths(records: Sequence[TableRow], options: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Each row's accepted answers. The other rows help to tell what a cell such as 1 or 1,250 means."""
    cells = [_accepted(record, bool(own)) for record, own in zip(records, options, strict=True)]
    free = {text for texts, own in zip(cells, options, strict=True) for text in texts if not own}
    _check_for_unread_options(records, free)
    has_decimal_commas = any(_DECIMAL_COMMA.fullmatch(text) for text in free)
    others = {normalise(text) for text in free} - SHORT_YES_NO.keys()
    truths = []
    for record, texts, own in zip(records, cells, options, strict=True):
        if own:
            truths.append(tuple(_letter(record, text, own) for text in texts))
        else:
            _check_numbers(record, texts, has_decimal_commas)
            truths.append(tuple(_spelled_out(record, text, others) for text in texts))
    return truths


def _accepted(record: TableRow, has_options: bool) -> list[str]:
    listed = record.listed("answer")
    cell = record.text("answer") if listed is None else ""
    if _SPREADSHEET_FAULT.fullmatch(cell):
        raise record.fault(f"the answer {cell!r} stands for a missing value")
    if match := re.match(r"(yes|no)[,.!]\s+[^\W\d]", cell, re.IGNORECASE):
        cell = cell if has_options else match[1]
    if _ONE_OR_SEVERAL.fullmatch(cell) and " and " not in cell and not has_options:
        either = re.sub(r"\s*[,;/\n]\s*| or ", "|", cell)
        raise record.fault(
            f"{cell!r} may be one answer or several: write {either} to accept each, or [{cell!r}] for one"
        )
    further = [record.optional(name) for name in record.values if re.fullmatch(r"answer_?\d+", name)]
    if not (texts := [t.strip() for t in (*(listed or cell.split("|")), *further) if t.strip()]):
        raise record.fault("`answer` is missing or empty")
    return texts


def _check_for_unread_options(records: Sequence[TableRow], truths: set[str]) -> None:
    """Refuses a table whose answers are letters and whose options seem to be in unknown columns."""
    unread = [name for name in records[0].values if name and name not in _NO_OPTIONS]
    has_own = any(re.search(r"\bletter|\bB\b", record.text("question")) for record in records)
    if truths and truths <= set("ABCDE") and len(unread) > 1 and not has_own:
        raise records[0].fault(
            f"the answers are letters, but no options were found among {', '.join(unread[:8])}: "
            "call their columns A, B and so on, or write them into the questions"
        )


def _check_numbers(record: TableRow, texts: Sequence[str], has_decimal_commas: bool) -> None:
    for text in texts:
        match = _THREE_DIGITS.fullmatch(text)
        if match and (match[1] == "." if match[2] == "000" else has_decimal_commas):
            whole, fraction = text.replace(match[1], ""), text.replace(",", ".") + "0"
            raise record.fault(f"{text!r} may be a whole number or a decimal: write {whole} or {fraction}")


def _spelled_out(record: TableRow, text: str, others: set[str]) -> str:
    """Reads Y, N, 1 or 0 as yes or no where the question, or else the file's other answers, allow it."""
    short = bare_truth(text)
    question = record.text("question")
    if short not in SHORT_YES_NO or asks_yes_no(question) is not None:
        return spelled_out_truth(text, question)
    if not short.isdecimal():
        return text if any(len(other) == 1 and other.isalpha() for other in others) else SHORT_YES_NO[short]
    if any(map(str.isdecimal, others)):
        return text
    number = "one" if short == "1" else "zero"
    raise record.fault(f"{text!r} may mean {SHORT_YES_NO[short]} or {number}: write one of those words")


def _letter(record: TableRow, text: str, options: Sequence[str]) -> str:
    letters = LETTERS[: len(options)]
    by_text = [a for a, option in zip(letters, options, strict=True) if normalise(option) == normalise(text)]
    lettered = _LETTERED.fullmatch(text)
    if lettered and lettered[1].upper() in letters and not (by_text and lettered[2]):
        return lettered[1].upper()
    if len(by_text) == 1:
        return by_text[0]
    numbered = sorted(m[2] for name in record.values if (m := _OPTION_COLUMN.fullmatch(name)) and m[2])
    if text in numbered[: len(options)]:
        return letters[numbered.index(text)]
    why = ", as numbers may count from 0 or from 1" if text.isdecimal() else ""
    raise record.fault(f"the answer must be an option's letter or its text, not {text[:40]!r}{why}")
