"""What another program has already written, joined with its truth: captions, or answers to POPE."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets import captions, pope
from vlmcd.evaluate.datasets.records import IMAGE_NAMES, TRUTH_NAMES, TableRow, read_records
from vlmcd.evaluate.datasets.truths import yes_or_no
from vlmcd.evaluate.items import Answer, Item
from vlmcd.text.vocabulary import Vocabulary

_SAID_NAMES = (
    *("prediction", "pred", "response", "output", "model_answer", "model_output", "generated_text"),
    *("filtered_resps", "answer", "text"),
)
_LABEL_NAMES = (*TRUTH_NAMES, "target")
_CAPTION_NAMES = ("captions", "generated_caption", *_SAID_NAMES)


def holds_captions(file: Path, truth: Path | None) -> bool:
    known = {"image": IMAGE_NAMES, "caption": ("captions", "generated_caption"), "objects": ()}
    columns = read_records(file, {}, known | dict.fromkeys(("question", *_SAID_NAMES), ()))[0].values
    return "caption" in columns or "objects" in columns or bool(truth and captions.coco_file(truth))


def read_written_captions(
    file: Path, vocabulary: Vocabulary | None = None, truth: Path | None = None
) -> list[Answer]:
    """Rows of `image` and `caption`, with their pictures' `objects` beside them or else in `truth`."""
    vocabulary = vocabulary or Vocabulary.default()
    columns = {"image": (*IMAGE_NAMES, "question_id", "id"), "caption": _CAPTION_NAMES}
    records = read_records(file, columns, {"objects": captions.OBJECT_NAMES})
    if not truth and "objects" not in records[0].values:
        raise VlmcdError(
            f"{file.name} has no column `objects`, only {', '.join(list(records[0].values)[:20])}: "
            "add it, or give COCO's annotations with --truth."
        )
    labelled = captions.read_objects(truth, vocabulary) if truth else {}
    answers = []
    for number, record in enumerate(records, 1):
        if record.values["caption"] is None:
            raise record.fault("`caption` has no value")
        name = record.picture()
        objects = (
            labelled.get(captions.picture_id(name)) if truth else captions.objects_of(record, vocabulary)
        )
        if objects is None:
            raise record.fault(
                f"{truth.name} has no objects for {name}" if truth else "`objects` has no value ([] is none)"
            )
        item = Item(str(number), name, file.parent / name, captions.PROMPT, "all", (), objects=objects)
        answers.append(Answer(item, _said(record, "caption")))
    return answers


def _said(record: TableRow, column: str) -> str:
    if not isinstance(record.values[column], list):
        return record.optional(column)
    if len(texts := record.texts(column)) > 1:
        raise record.fault(f"`{column}` holds several texts, and only one can be scored")
    return "".join(texts)


def read_written_answers(file: Path, truth: Path | None = None) -> tuple[list[Answer], int]:
    """Answers to POPE, and how many questions of their splits have none."""
    optional = {"question": ("prompt", "input"), "question_id": ("index",), "label": _LABEL_NAMES}
    records = read_records(file, {"prediction": _SAID_NAMES}, optional)
    for record in records:
        if record.values["prediction"] is None:
            raise record.fault("the model's answer is missing")
    texts = [_said(record, "prediction") for record in records]
    if all(text.endswith("?") for text in texts):
        raise VlmcdError(f"{file.name} holds questions, and no model's answers to them.")
    if truth:
        return _joined(file, records, texts, pope.read_questions(truth))
    if not (label := next((name for name in ("label", "answer") if name in records[0].values), None)):
        raise VlmcdError(f"{file.name} has no column `label`: give POPE's questions with --truth.")
    return [
        Answer(Item(f"{split}/{number}", str(number), file, "", split, (yes_or_no(record, label),)), text)
        for number, (record, text) in enumerate(zip(records, texts, strict=True))
        for split in pope.splits_of(record) or ["all"]
    ], 0


def _joined(
    file: Path, records: Sequence[TableRow], texts: Sequence[str], questions: Sequence[Item]
) -> tuple[list[Answer], int]:
    """By `question_id`, or else in order. POPE's splits share their ids, so the questions must agree too."""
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
    """Some copies of POPE mend its typing error."""
    return " ".join(re.findall(r"\w+", question.lower().replace("imange", "image")))
