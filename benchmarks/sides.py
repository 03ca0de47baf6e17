"""Each scenario for the baseline and for vlmcd. Each side has its own process, and so its own peak memory."""

import resource
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import torch

import vlmcd
from benchmarks.baseline import Baseline
from vlmcd.adapters.format import shipped_adapters
from vlmcd.cases import replay

FIRST = "Is there a dog in the image? Please answer yes or no."
SECOND = "Is there a chair in the image? Please answer yes or no."
LONG = "Describe this image in detail."
TOKENS = 64


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


class Theirs:
    def __init__(self, name: str) -> None:
        self.baseline = Baseline(name)
        if adapter := next((a for a in shipped_adapters() if a.info.base_model == name), None):
            self.baseline.use_adapter(adapter)

    def first_card(self, photo: Path) -> float:
        return timed(self.baseline.first_pass, photo, FIRST)

    def new_photo(self, photo: Path) -> float:
        return timed(self.baseline.vscode, photo, FIRST, TOKENS)

    def follow_up(self, photo: Path) -> float:
        return timed(self.baseline.vscode, photo, SECOND, TOKENS)

    def token(self, photo: Path) -> float:
        """A plain `generate` token, with no contrast."""
        moments = []

        def note(ids: Any, scores: Any) -> Any:
            moments.append(time.perf_counter())
            return scores

        self.baseline.generate(photo, LONG, max_new_tokens=TOKENS, logits_processor=[note])
        return median(b - a for a, b in pairwise(moments))

    def captions(self, photo: Path) -> float:
        return timed(self.baseline.captions, photo)

    def pope(self, photo: Path, questions: list[str]) -> float:
        return sum(timed(self.baseline.vscode, photo, question, 4) for question in questions)

    def long_answer(self, photo: Path) -> float:
        return timed(self.baseline.vscode, photo, LONG, TOKENS)

    def against_generate(self, photo: Path) -> float:
        return timed(self.baseline.generate, photo, LONG, max_new_tokens=TOKENS)


class Ours:
    def __init__(self, name: str) -> None:
        self.model = vlmcd.load(name)

    def cold(self, work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
        self.model.backend.clear_caches()
        return timed(work, *arguments, **options)

    def first_card(self, photo: Path) -> float:
        return self.cold(
            lambda: next(case for (case,) in self.model.stream_answers(photo, FIRST) if case.views)
        )

    def new_photo(self, photo: Path) -> float:
        return self.cold(lambda: list(self.model.stream_answers(photo, FIRST)))

    def follow_up(self, photo: Path) -> float:
        return timed(self.model.ask, photo, SECOND)

    def redraw(self, photo: Path) -> float:
        return timed(
            replay.first_token, self.model.ask(photo, SECOND), vlmcd.Settings(alpha=2, distance="kl")
        )

    def token(self, photo: Path) -> float:
        """A step that writes a contrasted token and, beside it, a plain one."""
        updates = self.model.stream_answers(photo, LONG, max_new_tokens=TOKENS)
        moments = [
            time.perf_counter() for (case,) in updates if case.contrasted.steps and not case.contrasted.ended
        ]
        return median(b - a for a, b in pairwise(moments))

    def captions(self, photo: Path) -> float:
        return self.cold(self.model.caption, photo)

    def pope(self, photo: Path, questions: list[str]) -> float:
        return self.cold(
            lambda: [self.model.ask(photo, question, max_new_tokens=4) for question in questions]
        )

    def long_answer(self, photo: Path) -> float:
        return self.cold(self.model.ask, photo, LONG, max_new_tokens=TOKENS)

    against_generate = long_answer


class Worker:
    side: Theirs | Ours


def start(kind: type[Theirs] | type[Ours], name: str) -> float:
    began = time.perf_counter()
    Worker.side = kind(name)
    return time.perf_counter() - began


def run(scenario: str, *arguments: Any) -> float:
    return getattr(Worker.side, scenario)(*arguments)


def peak_gigabytes() -> float:
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated() / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
