"""The user's own table of image, question and answer, with an optional category."""

import re
import unicodedata
from pathlib import Path

from vlmcd.evaluate.files import choose_file, picture_folder
from vlmcd.evaluate.items import Item, Verdict
from vlmcd.evaluate.records import IMAGE_NAMES, read_records
from vlmcd.evaluate.vqa import ARTICLES, NUMBER_WORDS

_COLUMNS = {"image": IMAGE_NAMES, "question": ("prompt", "text"), "answer": ("answers", "label", "truth")}
_SAME_WORDS = NUMBER_WORDS | {"true": "yes", "false": "no", "grey": "gray"}
_NUMBER = re.compile(r"((?<!\w)-?\d+(?:[.,]\d+)*)")
_LABEL = re.compile(r"^\s*answer\s*:", re.IGNORECASE)
_OPTION = re.compile(r"\s*\(?([A-Za-z])[.):](\s|$)")  # "B. cat", but not "A cat"


def read(data: Path, images: Path | None = None) -> list[Item]:
    """Read CSV, TSV, JSON Lines or a JSON array. In JSON, `answer` may list several accepted answers."""
    file = choose_file(data, "questions", "*.csv", "*.tsv", "*.jsonl", "*.json")
    records = read_records(file, _COLUMNS)
    folder = picture_folder(file, {record.picture() for record in records}, images)
    items = []
    for number, record in enumerate(records, 1):
        if not (truth := record.texts("answer")):
            raise record.fault("`answer` is missing or empty")
        name, category = record.picture(), record.category()
        items.append(Item(str(number), name, folder / name, record.text("question"), category, truth))
    return items


def normalise(answer: str) -> str:
    """Unlike VQA's normalisation, this keeps a minus sign and an answer that is just the letter A."""
    words = []
    for index, part in enumerate(_NUMBER.split(unicodedata.normalize("NFKC", answer).casefold())):
        if index % 2:
            words.append(re.sub(r"\.0{1,2}$", "", part))  # spreadsheets write 2 as 2.0 or 2.00
        else:
            words += "".join(" " if unicodedata.category(c).startswith("P") else c for c in part).split()
    words = [word for word in words if word not in ARTICLES] or words
    return " ".join(_SAME_WORDS.get(word, word) for word in words)


def judge(item: Item, text: str) -> Verdict:
    """Right if an accepted answer, once normalised. For yes, no or a letter, the first word decides."""
    text = _LABEL.sub("", text)
    said, accepted = normalise(text), {normalise(truth) for truth in item.truth}
    if accepted <= {"yes", "no"}:
        first_word = said.partition(" ")[0]
        said = first_word if first_word in ("yes", "no") else ""
    elif all(len(truth) == 1 and truth.isalpha() for truth in accepted) and (option := _OPTION.match(text)):
        said = option[1].lower()
    return Verdict(said or None, float(bool(said) and said in accepted))
