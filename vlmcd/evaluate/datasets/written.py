"""Reads what another program has written, for `vlmcd score`: captions, or answers to POPE."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets import captions, pope
from vlmcd.evaluate.datasets.records import IMAGE_NAMES, TRUTH_NAMES, TableRow, column_name, read_records
from vlmcd.evaluate.datasets.truths import yes_or_no
from vlmcd.evaluate.items import Answer, Item
from vlmcd.text.vocabulary import Vocabulary
from vlmcd.text.yes_no import read_yes_no

# Columns with these names may hold either a model's output or the truth.
_NEUTRAL_NAMES = ("answer", "answers", "text", "caption", "captions")
_MODEL_NAME = re.compile(
    r"(model|generated|predicted|pred)_?(answer|text|caption|label)s?"
    r"|\w*(prediction|response|output|completion|generation|reply|hypothesis)s?|preds?|filtered_resps"
)
_TRUTH_NAME = re.compile(
    r"(^|_)(gt|(ground)?truth|gold|ref|reference|human|expected|target|label|correct)s?(_|$)"
)
_INPUT_NAME = re.compile(r"(question|prompt|query|input|instruction|image|img|file|path|objects)(_\w+)?")
_LABEL_NAMES = ("label", *TRUTH_NAMES, "groundtruth", "target", "gold", "reference")
_COLUMNS = {
    "question": ("prompt", "input"),
    "objects": captions.OBJECT_NAMES,
    **dict.fromkeys((*_NEUTRAL_NAMES, *_LABEL_NAMES, "prediction", "response", "output"), ()),
}


class WrittenFile:
    """A table of a model's outputs. `column` and `truth_column` are the user's choices, if they made any."""

    def __init__(self, file: Path, column: str | None = None, truth_column: str | None = None) -> None:
        self.file = file
        self.column = column and column_name(column)
        self.truth_column = truth_column and column_name(truth_column)
        chosen = dict.fromkeys(filter(None, (self.column, self.truth_column)), ())
        self.rows = read_records(file, chosen, _COLUMNS | {"image": IMAGE_NAMES, "question_id": ("index",)})
        self.names = list(dict.fromkeys(name for row in self.rows for name in row.values))

    def holds_captions(self, truth: Path | None) -> bool:
        has_column = any(name == "objects" or "caption" in name for name in self.names)
        return has_column or bool(truth and captions.coco_file(truth))

    def read_captions(self, truth: Path | None = None, vocabulary: Vocabulary | None = None) -> list[Answer]:
        """Each picture's objects come from the file `truth`, or else from a column beside the captions."""
        vocabulary = vocabulary or Vocabulary.default()
        texts = self._outputs(lambda text: len(text.split()) > 2)
        column = self.truth_column or "objects"
        self.truth_column = None if truth else column
        if not truth and column not in self.names:
            raise self._no_column("`objects`", "add it, or give COCO's annotations with --truth")
        if not (image := next((n for n in ("image", "question_id", "id") if n in self.names), None)):
            raise self._no_column("`image`", "add it")
        labelled = captions.read_objects(truth, vocabulary) if truth else {}
        answers = []
        for number, (row, text) in enumerate(zip(self.rows, texts, strict=True), 1):
            name = row.picture(image)
            objects = (
                labelled.get(captions.picture_id(name))
                if truth
                else captions.objects_of(row, vocabulary, column)
            )
            if objects is None and truth:
                raise row.fault(f"{truth.name} has no objects for {name}")
            if objects is None:
                raise row.fault(f"`{column}` has no value (write [] for a picture with no objects)")
            item = Item(str(number), name, self.file, captions.PROMPT, "all", (), objects=objects)
            answers.append(Answer(item, text))
        return answers

    def read_answers(self, truth: Path | None = None) -> tuple[list[Answer], int]:
        """Answers to POPE, and how many questions of their splits have no answer."""
        if not (truth or self.truth_column):
            labels = [name for name in _LABEL_NAMES if name in self.names and name != self.column]
            has_output = self.column or any(map(_MODEL_NAME.fullmatch, self.names))
            if not labels and has_output and "answer" in self.names and self.column != "answer":
                labels = ["answer"]  # as VLMEvalKit writes it, beside `prediction`
            self.truth_column = self._only_one(labels, "the truth", "--truth-column")
        texts = self._outputs(lambda text: text.lower() not in ("true", "false") and bool(read_yes_no(text)))
        if truth:
            return _matched_with_questions(self.file, self.rows, texts, pope.read_questions(truth))
        if not (label := self.truth_column):
            raise self._no_column(
                "`label`", "give POPE's questions with --truth, or name it with --truth-column"
            )
        return [
            Answer(Item(f"{split}/{n}", str(n), self.file, "", split, (yes_or_no(row, label),)), text)
            for n, (row, text) in enumerate(zip(self.rows, texts, strict=True))
            for split in pope.splits_of(row) or ["all"]
        ], 0

    def _outputs(self, looks_like_output: Callable[[str], bool]) -> list[str]:
        """What the model wrote in each row. If the user chose no `column`, it is detected here."""
        if not self.column:
            candidates = [name for name in self.names if self._may_be_output(name, looks_like_output)]
            self.column = self._only_one(candidates, "what the model wrote", "--column")
            if not (self.column and (self.column in _NEUTRAL_NAMES or _MODEL_NAME.fullmatch(self.column))):
                raise self._no_column("known to hold what a model wrote", "name it with --column")
        if self.column == self.truth_column:
            raise VlmcdError(f"`{self.column}` cannot be both the truth and what the model wrote.")
        return [_single_text(row, self.column) for row in self.rows]

    def _may_be_output(self, name: str, looks_like_output: Callable[[str], bool]) -> bool:
        """A column with an unfamiliar name is judged by its cells, so that it is never overlooked."""
        if name == self.truth_column:
            return False
        if _MODEL_NAME.fullmatch(name):
            return not name.startswith(("gt_", "expected", "reference", "target", "gold", "correct"))
        cells = [row.values.get(name) for row in self.rows[:200]]
        cells = [cell[0] if isinstance(cell, list) and len(cell) == 1 else cell for cell in cells]
        texts = [cell.strip() for cell in cells if isinstance(cell, str) and cell.strip()]
        if texts and all(text.endswith("?") for text in texts):  # POPE's own files call the question `text`
            return False
        if _TRUTH_NAME.search(name) or _INPUT_NAME.fullmatch(name):
            return False
        return name in _NEUTRAL_NAMES or any(map(looks_like_output, texts))

    def _only_one(self, candidates: Sequence[str], role: str, option: str) -> str | None:
        if len(candidates) > 1:
            names = " or ".join(f"`{name}`" for name in candidates)
            raise VlmcdError(f"In {self.file.name}, {names} could be {role}: say which with {option}.")
        return candidates[0] if candidates else None

    def _no_column(self, wanted: str, advice: str) -> VlmcdError:
        names = ", ".join(f"`{name}`" for name in self.names[:20])
        return VlmcdError(f"{self.file.name} has no column {wanted}, only {names}: {advice}.")


def _single_text(row: TableRow, column: str) -> str:
    if row.values.get(column) is None:
        raise row.fault(f"`{column}` has no value")
    texts = row.texts(column) if isinstance(row.values[column], list) else [row.optional(column)]
    if len(texts) > 1:
        raise row.fault(f"`{column}` holds several texts, and only one can be scored")
    return "".join(texts)


def _matched_with_questions(
    file: Path, records: Sequence[TableRow], texts: Sequence[str], questions: Sequence[Item]
) -> tuple[list[Answer], int]:
    """Matches answers to questions by `question_id`, or else in order.

    POPE's splits use the same ids for different questions, so a question that the row repeats is checked too.
    """
    splits = {item.category for item in questions}
    named = [split for split in splits if split in file.stem.lower()]
    by_id = {item.id: item for item in questions}
    in_order = [item for item in questions if len(named) != 1 or item.category in named]
    answers = []
    for number, (record, text) in enumerate(zip(records, texts, strict=True)):
        if key := record.optional("question_id"):
            wanted = pope.splits_of(record) or (named if len(named) == 1 else sorted(splits))
            items = [by_id[f"{split}/{key}"] for split in wanted if f"{split}/{key}" in by_id]
            if len(items) > 1 and not pope.splits_of(record):
                raise record.fault(
                    f"several splits have a question {key}: give --truth that one split's file"
                )
        elif len(in_order) != len(records):
            raise VlmcdError(
                f"{file.name} has {len(records):,} answers and no `question_id`, "
                f"so they cannot be matched with {len(in_order):,} questions."
            )
        else:
            items = [in_order[number]]
        if not items:
            raise record.fault(f"--truth has no question {key}")
        asked = record.optional("question")
        if asked and _words(items[0].prompt) not in _words(asked):
            raise record.fault(f"this answers {asked[:80]!r}, but --truth asks {items[0].prompt!r} there")
        answers += [Answer(item, text) for item in items]
    [(commonest, count)] = Counter(answer.item.id for answer in answers).most_common(1)
    if count > 1:
        raise VlmcdError(f"{file.name} answers question {commonest} {count} times.")
    used = {answer.item.category for answer in answers}
    return answers, sum(item.category in used for item in questions) - len(answers)


def _words(question: str) -> str:
    """The question's words alone. POPE misspells "image" as "imange", and some copies correct that."""
    return " ".join(re.findall(r"\w+", question.lower().replace("imange", "image")))
