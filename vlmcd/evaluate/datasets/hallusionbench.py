"""HallusionBench (Guan et al., 2024): yes-or-no questions about figures and edited copies of them.

A set is a figure with its edited copies, and the same questions are asked about each. Questions that are
asked without any picture are left out.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from vlmcd.evaluate.datasets.files import read_table, visible_files
from vlmcd.evaluate.datasets.pictures import locate
from vlmcd.evaluate.datasets.records import IMAGE_NAMES, LABEL_NAMES, TableRow
from vlmcd.evaluate.datasets.truths import judge_short_answer, yes_or_no
from vlmcd.evaluate.items import Answer, Item, checked_items
from vlmcd.evaluate.metrics.scoring import Figures, Tally, groups, percent

_COLUMNS = {"image": IMAGE_NAMES, "question": (), "answer": LABEL_NAMES, "category": ()}
_OPTIONAL = {"subcategory": ("l2_category",)}
_TABLES = ("HallusionBench.json", "HallusionBench.tsv")
_NUMBERS = ("set_id", "figure_id", "question_id")
_CATEGORIES = {"vd": "visual dependent", "vs": "visual supplement"}


def read(data: Path, images: Path | None = None) -> list[Item]:
    """Reads the authors' JSON beside `hallusion_bench/`, the Hub's split `image`, or VLMEvalKit's TSV."""
    table = next(iter(visible_files(data, "data/image-00000-of-00001*.parquet")), data)
    file, records = read_table(table, "HallusionBench", _TABLES, _COLUMNS, _OPTIONAL)
    records = [record for record in records if record.optional("visual_input") != "0"]
    pictures = locate(file, records, images, also_near=[file.parent / "hallusion_bench"])
    items = []
    for record, (picture, source) in zip(records, pictures, strict=True):
        set_id, figure, question = _numbers(record)
        group = f"{record.text('category')}/{record.text('subcategory')}/{set_id}"
        category = _CATEGORIES.get(record.category(), record.category())
        truth = (yes_or_no(record, "answer"),)
        name = f"{group}/{figure}/{question}"
        items.append(Item(name, picture, source, record.text("question"), category, truth, group))
    return checked_items(items, data)


def _numbers(record: TableRow) -> list[str]:
    """The numbers of the row's set, figure and question. VLMEvalKit has them only inside its index."""
    in_index = record.optional("index").split("_")[3:6]
    return in_index if len(in_index) == len(_NUMBERS) else [record.text(name) for name in _NUMBERS]


def tally(answers: Sequence[Answer]) -> Iterator[Tally]:
    for in_set in groups(answers):
        verdicts = [judge_short_answer(answer.item, answer.text) for answer in in_set]
        by_figure = defaultdict(list)
        by_question = defaultdict(list)
        for answer, verdict in zip(in_set, verdicts, strict=True):
            _, figure, question = answer.item.id.rsplit("/", 2)
            by_figure[figure].append(verdict.score)
            by_question[question].append(verdict.score)
        counts = {
            "questions": len(verdicts),
            "right": sum(verdict.score for verdict in verdicts),
            "said_yes": sum(verdict.parsed == "yes" for verdict in verdicts),
            "figures": len(by_figure),
            "right_figures": sum(map(all, by_figure.values())),
            "pairs": len(by_question),
            "right_pairs": sum(map(all, by_question.values())),
        }
        yield in_set[0].item, counts


def metrics(counts: Figures) -> Figures:
    return {
        "pair_accuracy": percent(counts["right_pairs"], counts["pairs"]),
        "figure_accuracy": percent(counts["right_figures"], counts["figures"]),
        "accuracy": percent(counts["right"], counts["questions"]),
        "yes_share": percent(counts["said_yes"], counts["questions"]),
    }
