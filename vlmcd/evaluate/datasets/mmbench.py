"""MMBench (Liu et al., 2023): multiple choice, right only if right under every rotation of the options."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from vlmcd.evaluate.datasets.files import choose_file
from vlmcd.evaluate.datasets.records import Record, read_records
from vlmcd.evaluate.items import Answer, Item, checked
from vlmcd.evaluate.metrics.scoring import Figures, Tally, groups, percent
from vlmcd.text.judging import Verdict

_LETTERS = "ABCDEFGH"
_ROTATION_STEP = 1_000_000  # rotations of a question share their index modulo this
_COLUMNS = dict.fromkeys(("index", "question", "a", "b", "image"), ())
_INDEX = re.compile(r"(\d{1,15})(\.0+)?")


def read(data: Path, images: Path | None = None) -> list[Item]:
    """Read the TSV file, which holds its own pictures. If it has no rotations, they are made here."""
    records = read_records(choose_file(data, "MMBench", "*.tsv"), _COLUMNS)
    cells = {_index(record): record.text("image") for record in records}
    rows_per_question = Counter(_index(record) % _ROTATION_STEP for record in records)
    has_rotations = max(rows_per_question.values()) > 1
    items = [
        _item(record, _picture(record, cells), turn)
        for record in records
        for turn in range(1 if has_rotations else len(_options(record)))
    ]
    return checked(items, data)


def _index(record: Record) -> int:
    if match := _INDEX.fullmatch(record.text("index")):
        return int(match[1])
    raise record.fault(f"the index must be a whole number, not {record.text('index')[:20]!r}")


def _picture(record: Record, cells: Mapping[int, str]) -> str:
    """To save space, an image cell may hold the index of the row that has the picture."""
    cell = record.text("image")
    if reference := _INDEX.fullmatch(cell):
        cell = cells.get(int(reference[1]), cell)
        if _INDEX.fullmatch(cell):
            raise record.fault(f"the image refers to index {reference[1]}, which has no picture")
    return cell


def _options(record: Record) -> list[str]:
    options = [record.optional(letter.lower()) for letter in _LETTERS]
    while options and not options[-1]:
        options.pop()
    if len(options) < 2 or not all(options):
        raise record.fault("a question needs two or more options, from A on without a gap")
    return options


def _item(record: Record, picture: str, turn: int) -> Item:
    options, answer = _options(record), record.optional("answer").upper()
    if not answer:
        raise record.fault("there is no answer; only MMBench's dev split has them")
    if answer not in list(_LETTERS[: len(options)]):
        raise record.fault(f"the answer must be the letter of an option, not {answer[:20]!r}")
    options = options[turn:] + options[:turn]
    lines = [record.optional("hint"), record.text("question")]
    lines += [f"{letter}. {option}" for letter, option in zip(_LETTERS, options, strict=False)]
    return Item(
        id=str(_index(record) + turn * _ROTATION_STEP),
        picture=hashlib.sha256(picture.encode()).hexdigest()[:16],
        source=picture,
        prompt="\n".join(line for line in lines if line),
        category=record.category(),
        truth=(_LETTERS[(_LETTERS.index(answer) - turn) % len(options)],),
        group=str(_index(record) % _ROTATION_STEP),
        options=tuple(options),
    )


def judge(item: Item, text: str) -> Verdict:
    """The official matching without its language-model fallback: one option's letter, or else its text."""
    options = dict(zip(_LETTERS, item.options, strict=False))
    words = re.sub(r"[.,:;!*#(){}\[\]]", " ", text).split()
    chosen = [letter for letter in options if letter in words]
    starts_with_article = len(words) > 3 and re.match(r"\s*A [a-z]", text)
    if len(chosen) != 1 or (chosen == ["A"] and starts_with_article):
        chosen = [letter for letter, option in options.items() if option.lower() in text.lower()]
    said = chosen[0] if len(chosen) == 1 else None
    return Verdict(said, float(said == item.truth[0]))


def tally(answers: Sequence[Answer]) -> Iterator[Tally]:
    for rotations in groups(answers):
        scores = [judge(answer.item, answer.text).score for answer in rotations]
        first = min((answer.item for answer in rotations), key=lambda item: int(item.id))
        yield (
            first,
            {"questions": 1, "always_right": all(scores), "passes": len(scores), "right": sum(scores)},
        )


def metrics(counts: Figures) -> Figures:
    return {
        "circular_accuracy": percent(counts["always_right"], counts["questions"]),
        "accuracy": percent(counts["right"], counts["passes"]),
    }
