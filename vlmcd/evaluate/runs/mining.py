"""Finds the rows of a run that are worth a closer look, and turns one into a case."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from vlmcd.adapters.format import Adapter
from vlmcd.cases.types import AskCase, CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.runs.arms import CAPTION_CONTROLS, Arm
from vlmcd.evaluate.runs.finished import FinishedRun
from vlmcd.evaluate.runs.folder import RunFolder, Setup, Sources
from vlmcd.evaluate.runs.journal import Completion
from vlmcd.settings import look_up

if TYPE_CHECKING:
    from vlmcd.model import Model

KINDS = {"fixed": "Fixed", "broken": "Broken", "distance": "Largest distance"}
DEFAULT_ARMS = ("vscode", "debiased")  # a run that has neither is mined for its last arm


@dataclass(frozen=True)
class Pick:
    """One row of a run, with what is needed to show it and to ask its question again."""

    item: Item
    arm: Arm
    row: Completion
    before: str  # the answer without the method
    outcome: str  # fixed, broken or unchanged
    picture_digest: str | None  # of the picture as the run saw it


class RunMiner:
    """A finished run, opened together with the benchmark's files so that its rows can be searched."""

    def __init__(self, path: Path) -> None:
        folder = RunFolder(path)
        self.sources = folder.sources()
        self.answers = FinishedRun.read(folder, *folder.read_dataset())

    def arm(self, name: str | None = None) -> Arm:
        arms = {arm.name: arm for arm in self.answers.arms}
        name = name or next(filter(arms.__contains__, DEFAULT_ARMS), list(arms)[-1])
        return arms.get(name) or look_up("method in this run", name, arms)  # a name may hold capitals

    def _picks(self, arm: Arm) -> Iterator[Pick]:
        answers = self.answers
        control = answers.control(arm)
        shown = {answers.items[i].picture: d for i, d in answers.pictures.items() if i in answers.items}
        moves = answers.outcomes(arm.name, control).tolist()
        for row, before, move in zip(answers.rows[arm.name], answers.rows[control], moves, strict=True):
            item = answers.items[row.item]
            outcome = ("broken", "unchanged", "fixed")[move + 1]
            yield Pick(item, arm, row, before.text, outcome, shown.get(item.picture))

    def find(self, kind: str, arm: str | None = None) -> list[Pick]:
        """Rows of this kind, largest distance first. A question that is repeated is listed once."""
        kind = look_up("kind of row", kind, {name: name for name in KINDS})
        found: dict[object, Pick] = {}
        for pick in sorted(self._picks(self.arm(arm)), key=lambda pick: -(pick.row.distance or 0)):
            if pick.outcome == kind or (kind == "distance" and pick.row.distance is not None):
                found.setdefault((pick.item.picture, pick.item.prompt, pick.item.history), pick)
        return list(found.values())

    def pick(self, item: str, arm: str | None = None, seed: int | None = None) -> Pick:
        for pick in self._picks(self.arm(arm)):
            if pick.item.id == item and seed in (None, pick.row.seed):
                return pick
        which = item if seed is None else f"{item} with seed {seed}"
        raise VlmcdError(f"This run has no answer to {which}: the first column of rows.csv lists its items.")


def as_case(model: "Model", setup: Setup, sources: Sources, pick: Pick) -> Iterator[AskCase | CaptionCase]:
    """Asks the model again, because a row stores no views or steps. It is a generator, as page jobs are."""
    from vlmcd.evaluate.runs.answerer import Answerer  # here, so that listing rows does not wait for torch

    adapter = Adapter.open(sources.adapter) if sources.adapter else model.adapter if setup.adapter else None
    same = {
        "model": setup.model_digest in (None, model.backend.digest()),
        "adapter": not setup.adapter or setup.adapter.digest == (adapter and adapter.digest),
        "picture": pick.picture_digest in (None, pick.item.picture_digest() or pick.picture_digest),
    }
    if changed := [name for name, is_same in same.items() if not is_same]:
        raise VlmcdError(f"The {changed[0]} has changed since this run, so its answer cannot be made again.")
    answerer = Answerer(model.backend, setup, adapter, candidates=True)
    picture = pick.item.open_picture()
    case: AskCase | CaptionCase
    facts: dict[str, object]
    if setup.captions:
        base = pick.arm.model_copy(update={"method": CAPTION_CONTROLS[0]})
        (case,) = answerer.caption([picture], [base, pick.arm], pick.row.seed)
        text = case.captions[pick.arm.method].text
        facts = {"objects": None if pick.item.objects is None else tuple(sorted(pick.item.objects))}
    else:
        (case,) = answerer.ask([(pick.item, picture, pick.arm, pick.row.seed)])
        text = case.answer
        facts = {"truth": pick.item.best_answer}
    origin = f"item {pick.item.id}, {pick.arm.name}, seed {pick.row.seed}"
    notes = f"Picked from a {setup.benchmark} run: {origin}."
    if setup.is_format_1:
        notes += " That run is from an earlier vlmcd, whose random views, ICD and arithmetic differ."
    if text != pick.row.text:
        notes += f" In the run it said {pick.row.text!r}."
    yield case.model_copy(update=facts | {"notes": notes, "tags": (setup.benchmark, pick.outcome)})
