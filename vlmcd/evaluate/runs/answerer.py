"""Answers benchmark items with the same functions as `model.ask` and `model.caption`."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from PIL import Image

from vlmcd.adapters.format import Adapter
from vlmcd.cases import replay
from vlmcd.cases.types import AskCase, CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.dataset import by_picture
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.runs.arms import Arm
from vlmcd.evaluate.runs.folder import Setup
from vlmcd.evaluate.runs.journal import Completion
from vlmcd.evaluate.runs.pressure import challenges
from vlmcd.grouping import batched, grouped
from vlmcd.models.running.backend import Backend
from vlmcd.models.running.feature_store import FeatureStore
from vlmcd.models.running.guard import as_memory_allows
from vlmcd.settings import checked_text
from vlmcd.tasks import last
from vlmcd.tasks.ask import Question, answer
from vlmcd.tasks.caption import CaptionRequest, caption

PICTURES_PER_BATCH = 8

Opened = list[tuple[Item, Image.Image]]
Attempt = tuple[Item, Image.Image, Arm, int]  # one arm answers one item, with this seed


def split_into_batches(items: Sequence[Item], captions: bool) -> list[list[Item]]:
    """Splits the items into batches. The split is the same however the run is sharded or resumed."""
    return batched(items, PICTURES_PER_BATCH) if captions else by_picture(items)


def open_pictures(batch: Sequence[Item]) -> tuple[Opened, dict[str, str]]:
    """Returns the items that can be asked with their pictures, and the reason for skipping each other one."""
    opened = []
    skipped = {}
    pictures = {}
    for item in batch:
        try:
            checked_text(item.prompt)
            if item.picture not in pictures:
                pictures[item.picture] = item.open_picture()
            opened.append((item, pictures[item.picture]))
        except VlmcdError as error:
            skipped[item.id] = str(error)
    return opened, skipped


def view_figures(case: AskCase, item: Item) -> dict[str, tuple[float, float | None]]:
    """Each view's distance, and its Gain if the true answer is among the likely first tokens."""
    gains = replay.gains(case, item.best_answer) if replay.true_tokens(case, item.best_answer) else {}
    return {v.name: (v.distance, round(gains[v.name], 5) if gains else None) for v in case.views[1:]}


@dataclass(frozen=True)
class Answerer:
    backend: Backend
    setup: Setup
    adapter: Adapter | None = None
    candidates: bool = False  # whether to record each step's top candidates, which only a case needs

    @cached_property
    def store(self) -> FeatureStore:
        """Vision features on disk. Only `rows` uses them, so that timings always include the encoder."""
        return FeatureStore(self.backend.info, lambda: self.setup.model_digest or "")

    def rows(self, opened: Opened, arms: Sequence[Arm]) -> list[Completion]:
        answer_all = self._caption_rows if self.setup.captions else self._question_rows
        with self.backend.storing(self.store):
            return answer_all(opened, arms) if opened else []

    def ask(self, asked: Sequence[Attempt]) -> list[AskCase]:
        """A case for each attempt, all from one batch."""
        style = self.setup.style
        base = self.setup.settings
        questions = [
            Question(picture, item.prompt, arm.method, style, arm.settings(base, seed), history=item.history)
            for item, picture, arm, seed in asked
        ]
        return last(answer(self.backend, questions, live=False, candidates=self.candidates))

    def caption(self, pictures: Sequence[Image.Image], arms: Sequence[Arm], seed: int) -> list[CaptionCase]:
        """A case for each picture. The arms must have the same settings and stage."""
        adapter = self.adapter
        if adapter and arms[0].stage is not None:
            adapter = next(stage for stage in adapter.stages() if stage.info.step == arms[0].stage)
        settings = arms[0].settings(self.setup.settings, seed)
        request = CaptionRequest([arm.method for arm in arms], adapter, self.setup.prompt, settings)
        return last(caption(self.backend, pictures, request, False, self.candidates))

    def _question_rows(self, opened: Opened, arms: Sequence[Arm]) -> list[Completion]:
        jobs = list(itertools.product(arms, self.setup.seeds))
        pictures = {item.picture: picture for item, picture in opened}
        # POPE's splits repeat many questions. Each is asked once, and its repeats get a copy of the answer.
        distinct = [
            grouped(items, lambda item: (item.prompt, item.history, item.truth)).values()
            for items in by_picture([item for item, _ in opened])
        ]
        rows = []
        for turn in itertools.zip_longest(*distinct):
            asked = [items for items in turn if items]  # one question on each picture
            pairs = list(itertools.product(asked, jobs))
            batch = [(item, pictures[item.picture], *job) for (item, *_), job in pairs]
            cases = self.ask(batch)
            pressed = self._press(batch, cases) if self.setup.pressure else {}
            for place, (((item, *repeats), (arm, seed)), case) in enumerate(zip(pairs, cases, strict=True)):
                row = Completion(
                    item=item.id,
                    arm=arm.name,
                    seed=seed,
                    text=case.answer,
                    ended=case.contrasted.ended,
                    selected=case.selected,
                    distance=next((view.distance for view in case.views if view.name == case.selected), None),
                    margin=replay.margin(case) if item.is_yes_no else None,
                    applied=case.selected is not None or not case.notice,
                    views=view_figures(case, item) if _compares_all_views(arm) else None,
                    pressed=pressed.get(place),
                )
                rows += [row, *(replace(row, item=repeat.id) for repeat in repeats)]
        return rows

    def _press(self, batch: Sequence[Attempt], cases: Sequence[AskCase]) -> dict[int, dict[str, str]]:
        """Challenges the right answers, each with its own arm. Returns the replies by place in the batch."""
        follow_ups = {
            (place, kind): (follow_up, picture, arm, seed)
            for place, ((item, picture, arm, seed), case) in enumerate(zip(batch, cases, strict=True))
            for kind, follow_up in challenges(item, case.prompt, case.answer)
        }
        replies: dict[int, dict[str, str]] = defaultdict(dict)
        answered = self.ask([*follow_ups.values()]) if follow_ups else []
        for (place, kind), case in zip(follow_ups, answered, strict=True):
            replies[place][kind] = case.answer
        return replies

    def _caption_rows(self, opened: Opened, arms: Sequence[Arm]) -> list[Completion]:
        pictures = [picture for _, picture in opened]
        together = grouped(arms, lambda arm: arm.variation)
        rows = []
        for batch, seed in itertools.product(together.values(), self.setup.seeds):
            caption_some = partial(self.caption, arms=batch, seed=seed)
            cases = itertools.chain(*as_memory_allows(caption_some, pictures, len(pictures)))
            for ((item, _), case), arm in itertools.product(zip(opened, cases, strict=True), batch):
                text = case.captions[arm.method]
                facts = text.text, text.ended, text.steps[0].view
                rows.append(Completion(item.id, arm.name, seed, *facts, applied=not text.left_alone))
        return rows


def _compares_all_views(arm: Arm) -> bool:
    """Whether the arm chooses among the run's own views. Sampling changes neither distance nor Gain."""
    return arm.about.chooses and "views" in arm.about.reads and arm.changes.keys() <= {"sample"}
