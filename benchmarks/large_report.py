"""The CPU time and peak memory of a report on a large run, whose answers are made up."""

import json
import multiprocessing
import random
import resource
import tempfile
import time
from pathlib import Path

import typer

from vlmcd.cases.types import ModelInfo
from vlmcd.evaluate.datasets.dataset import Dataset, by_picture, digest
from vlmcd.evaluate.datasets.pope import SPLITS
from vlmcd.evaluate.reports.publish import publish
from vlmcd.evaluate.runs.arms import DEFAULT_METHODS, question_arms
from vlmcd.evaluate.runs.folder import Run, RunFolder, Setup, Sources
from vlmcd.evaluate.runs.journal import Completion, JournalLine, append
from vlmcd.settings import VIEWS, Settings


def make_run(folder: Path, questions: int, pictures: int) -> None:
    """POPE, with the default methods and their two controls."""
    rows = (
        {
            "image": f"{n % pictures}.jpg",
            "text": f"Is there a thing {n}?",
            "category": SPLITS[n // pictures % 3],
        }
        | {"label": ("yes", "no")[n // pictures // 3 % 2]}
        for n in range(questions)
    )
    (folder / "0.jpg").touch()
    (folder / "pope.jsonl").write_text("\n".join(map(json.dumps, rows)))
    dataset, draw = Dataset(benchmark="pope", data=folder / "pope.jsonl"), random.Random(0)
    _, items = dataset.read()
    model = ModelInfo(id="made-up", family="none", precision="full", arithmetic="float32", device="cpu")
    facts = {"benchmark": "pope", "limit": None, "seeds": (0,), "style": "yes-no", "model_digest": "none"}
    setup = Setup.model_validate(facts | {"questions": digest(items), "settings": Settings(), "model": model})
    arms = question_arms(DEFAULT_METHODS, setup.settings)
    RunFolder(folder / "run").begin(Run(setup=setup, arms=arms), Sources(dataset=dataset, model=model.id))

    def reply(item: str, arm: str, weighs: bool) -> Completion:
        margin, distance = round(draw.gauss(), 4), draw.random()
        views: dict[str, tuple[float, float | None]] | None = None
        if weighs:
            views = {view: (draw.random(), round(draw.gauss(), 5)) for view in VIEWS}
        text = "Yes." if margin > 0 else "No."
        return Completion(item, arm, 0, text, True, draw.choice(VIEWS), distance, margin, views=views)

    groups = by_picture(items)
    for start in range(0, len(groups), 20):
        own = [item for group in groups[start : start + 20] for item in group]
        replies = [reply(item.id, arm.name, arm is arms[2]) for item in own for arm in arms]
        append(folder / "run", 0, JournalLine(rows=replies))


def main(questions: int = 90_000, pictures: int = 5_000) -> None:
    """From reading the questions to the last file. The memory is the whole process's, on Linux."""
    with tempfile.TemporaryDirectory() as name:
        maker = multiprocessing.Process(target=make_run, args=(Path(name), questions, pictures))
        maker.start()
        maker.join()
        folder, start = RunFolder(Path(name) / "run"), time.process_time()
        report = publish(folder, *folder.read_dataset())
        seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    size = f"{report.questions:,} questions, {len(report.results)} methods"
    print(f"{size}: {seconds:.1f} s of CPU time, {peak * 1024 / 1e6:,.0f} MB")


if __name__ == "__main__":
    typer.run(main)
