"""MMBench (Liu et al., 2023): multiple choice. A question must be right in every rotation of its options."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_uppercase as LETTERS

from vlmcd.evaluate.datasets.files import read_table
from vlmcd.evaluate.datasets.pictures import embedded, from_base64
from vlmcd.evaluate.datasets.records import TableRow
from vlmcd.evaluate.datasets.truths import read_options
from vlmcd.evaluate.items import Answer, Item, StoredPicture, checked_items
from vlmcd.evaluate.metrics.scoring import Figures, Tally, groups, percent
from vlmcd.text.judging import Verdict

_ROTATION_STEP = 1_000_000  # rotations of a question share their index modulo this
_COLUMNS = dict.fromkeys(("index", "question", "a", "b", "image"), ())
_INDEX = re.compile(r"(\d{1,15})(\.0+)?")


def read(data: Path, images: Path | None = None) -> list[Item]:
    """Read the table, which holds its own pictures. If it has no rotations, they are made here."""
    _, records = read_table(data, "MMBench", ("*.tsv", "*.parquet"), _COLUMNS)
    rows_per_question = Counter(row_index(record) % _ROTATION_STEP for record in records)
    has_rotations = max(rows_per_question.values()) > 1
    items = [
        _item(record, picture or _unknown_picture(record), rotation)
        for record, picture in zip(records, embedded(records), strict=True)
        for rotation in range(1 if has_rotations else max(1, len(read_options(record))))
    ]
    return checked_items(items, data)


def row_index(record: TableRow) -> int:
    if match := _INDEX.fullmatch(record.text("index")):
        return int(match[1])
    raise record.fault(f"the index must be a whole number, not {record.text('index')[:20]!r}")


def _unknown_picture(record: TableRow) -> StoredPicture:
    if reference := _INDEX.fullmatch(record.text("image")):
        raise record.fault(f"the image refers to index {reference[1]}, which has no picture")
    return from_base64(record.text("image"))  # if it cannot be decoded, the run skips the question


def with_options(record: TableRow, options: Sequence[str]) -> str:
    """The prompt: any hint, the question, and a line for each option."""
    lines = [record.optional("hint"), record.text("question")]
    lines += [f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False)]
    return "\n".join(line for line in lines if line not in ("", "nan"))


def _item(record: TableRow, picture: StoredPicture, rotation: int) -> Item:
    options = read_options(record)
    answer = record.optional("answer").upper()
    if answer in ("", "NAN"):
        raise record.fault("there is no answer; only MMBench's dev split has them")
    if answer not in list(LETTERS[: len(options)]):
        raise record.fault(f"the answer must be the letter of an option, not {answer[:20]!r}")
    options = options[rotation:] + options[:rotation]
    return Item(
        id=str(row_index(record) + rotation * _ROTATION_STEP),
        picture=picture.digest,
        source=picture,
        prompt=with_options(record, options),
        category=record.category(),
        truth=(LETTERS[(LETTERS.index(answer) - rotation) % len(options)],),
        group=str(row_index(record) % _ROTATION_STEP),
        options=options,
    )


def chosen_option(texts: Sequence[str], answer: str) -> str | None:
    """Finds one option's letter, or else its text: the official rule, without its language-model fallback."""
    options = dict(zip(LETTERS, texts, strict=False))
    words = re.sub(r"[.,:;!*#(){}\[\]]", " ", answer).split()
    chosen = [letter for letter in options if letter in words]
    starts_with_article = len(words) > 3 and re.match(r"\s*A [a-z]", answer)
    if len(chosen) != 1 or (chosen == ["A"] and starts_with_article):
        chosen = [letter for letter, option in options.items() if option.lower() in answer.lower()]
    return chosen[0] if len(chosen) == 1 else None


def judge(item: Item, text: str) -> Verdict:
    said = chosen_option(item.options, text)
    return Verdict(said, float(said == item.truth[0]))


def tally(answers: Sequence[Answer]) -> Iterator[Tally]:
    for rotations in groups(answers):
        scores = [judge(answer.item, answer.text).score for answer in rotations]
        first = min((answer.item for answer in rotations), key=lambda item: int(item.id))
        counts = {"questions": 1, "always_right": all(scores), "passes": len(scores), "right": sum(scores)}
        yield first, counts


def metrics(counts: Figures) -> Figures:
    return {
        "circular_accuracy": percent(counts["always_right"], counts["questions"]),
        "accuracy": percent(counts["right"], counts["passes"]),
    }
