"""The user's table of image, question and answer, perhaps with options, a category, groups and history."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

from vlmcd.evaluate.datasets import mmbench
from vlmcd.evaluate.datasets.files import read_table
from vlmcd.evaluate.datasets.histories import read_history
from vlmcd.evaluate.datasets.pictures import locate
from vlmcd.evaluate.datasets.records import (
    IMAGE_NAMES,
    QUESTION_NAMES,
    TABLE_PATTERNS,
    TRUTH_NAMES,
    Exclusive,
    TableRow,
)
from vlmcd.evaluate.datasets.truths import read_options, read_truths
from vlmcd.evaluate.items import Answer, Item
from vlmcd.evaluate.metrics.scoring import Figures, Tally, groups, percent
from vlmcd.text import judging
from vlmcd.text.judging import Verdict

_ANSWER_NAMES = Exclusive(("answers", "label", *TRUTH_NAMES, "target", "correct", "solution", "answer_1"))
_COLUMNS = {"image": IMAGE_NAMES, "question": QUESTION_NAMES, "answer": _ANSWER_NAMES}
MISTAKE_OF = "mistake_of"  # the column that names the model whose mistake a question was chosen for
_OPTIONAL = {
    "options": ("choices", "candidates"),
    "category": (),
    "group": ("group_id", "pair", "pair_id"),
    "history": (),
    MISTAKE_OF: (),
}


def read(data: Path, images: Path | None = None) -> list[Item]:
    file, records = read_table(data, "questions", TABLE_PATTERNS, _COLUMNS, _OPTIONAL)
    options = [read_options(record) for record in records]
    rows = zip(records, options, read_truths(records, options), locate(file, records, images), strict=True)
    items = []
    for number, (record, own, truth, picture) in enumerate(rows, 1):
        prompt = mmbench.with_options(record, own) if own else record.text("question")
        item = Item(str(number), *picture, prompt, record.category(), truth, _group(record), own)
        is_known_mistake = bool(record.optional(MISTAKE_OF))
        items.append(replace(item, history=read_history(record), is_known_mistake=is_known_mistake))
    return items


def _group(record: TableRow) -> str | None:
    """The prefix keeps a group's name apart from the ids of questions that are in no group."""
    name = record.optional("group").casefold()
    return f"group {name}" if name else None


def judge(item: Item, text: str) -> Verdict:
    if not item.options:
        return judging.judge(text, item.truth, item.prompt)
    options = dict(zip(ascii_uppercase, item.options, strict=False))
    # MMBench's rule alone would take "A cat" for option A, and "10" for the options 1 and 10 at once.
    same = [a for a, option in options.items() if judging.judge(text, [option]).score]
    bare = text.strip(" \n.()").upper()
    said = (
        bare if bare in options else same[0] if len(same) == 1 else mmbench.chosen_option(item.options, text)
    )
    return Verdict(said, float(said in item.truth))


def tally(answers: Sequence[Answer]) -> Iterator[Tally]:
    """A group is right if all of its answers are. It counts in the category of its first question."""
    for together in groups(answers):
        scores = [judge(answer.item, answer.text).score for answer in together]
        for answer, score in zip(together, scores, strict=True):
            yield answer.item, {"questions": 1, "right": score}
        is_group = together[0].item.group is not None
        yield together[0].item, {"groups": is_group, "right_groups": is_group and all(scores)}


def metrics(counts: Figures) -> Figures:
    return {
        "accuracy": percent(counts["right"], counts["questions"]),
        "group_accuracy": percent(counts["right_groups"], counts["groups"]),
    }
