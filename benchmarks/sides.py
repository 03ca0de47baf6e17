"""The timed scenarios, once for the baseline and once for vlmcd. Each returns named times in seconds."""

import resource
import sys
import time
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import torch
from PIL import Image

import vlmcd
from benchmarks import limit
from benchmarks.baseline import Baseline
from benchmarks.limit import timed
from vlmcd.adapters.format import shipped_adapters
from vlmcd.cases import replay
from vlmcd.settings import VIEWS, Precision

FIRST = "Is there a dog in the image? Please answer yes or no."
SECOND = "Is there a chair in the image? Please answer yes or no."
LONG = "Describe this image in detail."
TOKENS = 64
SHORT_TOKENS = 3  # a word, a full stop and the end token; a model with random weights needs this cap
CARDS = 1 + len(VIEWS)

Seconds = dict[str, float]


class BaselineSide:
    def __init__(self, name: str) -> None:
        self.baseline = Baseline(name)
        if adapter := next((a for a in shipped_adapters() if a.info.base_model == name), None):
            self.baseline.use_adapter(adapter)

    def warm_up(self, photo: Path) -> Seconds:
        inputs = self.baseline.inputs(Image.open(photo).convert("RGB"), FIRST)
        self.operations = limit.operations(self.baseline.model, inputs)
        return {}

    def matrix_limit(self) -> Seconds:
        speed = limit.operations_per_second()
        encoder, whole = (CARDS * count / speed for count in self.operations)
        return {"encoder limit": encoder, "limit": whole}

    def short_answers(self, photo: Path) -> Seconds:
        """The baseline caches nothing, so a second question takes as long as the first."""
        return {
            "pass": timed(self.baseline.first_pass, photo, FIRST),
            "loop": timed(self.baseline.vscode, photo, FIRST, SHORT_TOKENS),
        }

    def long_answer(self, photo: Path, prompt: str) -> Seconds:
        """Times the second of two runs, because cuDNN makes a new plan for each unseen length."""
        works = {
            "long loop": lambda: self.baseline.vscode(photo, prompt, TOKENS),
            "generate": lambda: self.baseline.generate(photo, prompt, max_new_tokens=TOKENS),
        }
        return {name: [timed(work), timed(work)][1] for name, work in works.items()}

    def token(self, photo: Path) -> Seconds:
        """The time for one token of plain `generate`, with no contrast."""
        moments = []

        def note(ids: Any, scores: Any) -> Any:
            moments.append(time.perf_counter())
            return scores

        self.baseline.generate(photo, LONG, max_new_tokens=TOKENS // 2, logits_processor=[note])
        return {"token": median(b - a for a, b in pairwise(moments))}

    def captions(self, photo: Path) -> Seconds:
        return {"captions": timed(self.baseline.captions, photo)} if self.baseline.adapter else {}

    def pope(self, photo: Path, questions: list[str]) -> Seconds:
        return {"pope": sum(timed(self.baseline.vscode, photo, one, SHORT_TOKENS) for one in questions)}


class VlmcdSide:
    def __init__(self, name: str, precision: Precision) -> None:
        self.model = vlmcd.load(name, precision)

    def warm_up(self, photo: Path) -> Seconds:
        self.model.ask(photo, FIRST, "plain" if self.model.info.device == "cpu" else "vscode")
        return {}

    def matrix_limit(self) -> Seconds:
        return {}

    def short_answers(self, photo: Path) -> Seconds:
        """Streams the answers as the page does, with an update after every view and token."""
        self.model.backend.forget_views()
        family = self.model.backend.family
        seconds = {"encoder": 0.0}
        encode = family.encode

        def timed_encode(*arguments: Any) -> Any:
            began = time.perf_counter()
            features = encode(*arguments)
            seconds["encoder"] += time.perf_counter() - began
            return features

        start = time.perf_counter()
        with patch.object(family, "encode", timed_encode):
            for (case,) in self.model.stream_answers(photo, FIRST, max_new_tokens=SHORT_TOKENS):
                reached = {"plain answer": case.plain_answer or case.done, "cards": len(case.views) == CARDS}
                for name in filter(reached.get, reached):
                    seconds.setdefault(name, time.perf_counter() - start)
        seconds["new photo"] = time.perf_counter() - start
        seconds["further"] = timed(self.model.ask, photo, SECOND, max_new_tokens=SHORT_TOKENS)
        seconds["redraw"] = timed(replay.first_token, case, vlmcd.Settings(alpha=2, distance="kl"))
        return seconds

    def long_answer(self, photo: Path, prompt: str) -> Seconds:
        self.model.backend.forget_views()
        return {"long answer": timed(self.model.ask, photo, prompt, max_new_tokens=TOKENS)}

    def token(self, photo: Path) -> Seconds:
        """The time for one token of the contrasted text."""
        moments: dict[int, float] = {}
        for (case,) in self.model.stream_answers(photo, LONG, max_new_tokens=TOKENS // 2):
            moments.setdefault(len(case.contrasted.steps), time.perf_counter())
        del moments[0]
        return {"token": median(b - a for a, b in pairwise(moments.values()))}

    def captions(self, photo: Path) -> Seconds:
        self.model.backend.forget_views()
        return {"captions": timed(self.model.caption, photo)} if self.model.adapter else {}

    def pope(self, photo: Path, questions: list[str]) -> Seconds:
        self.model.backend.forget_views()
        return {"pope": sum(timed(self.model.ask, photo, q, max_new_tokens=SHORT_TOKENS) for q in questions)}


class Worker:
    """Each side has a process of its own, and so its own peak memory."""

    side: BaselineSide | VlmcdSide


def start(name: str, precision: Precision | None) -> Seconds:
    began = time.perf_counter()
    Worker.side = VlmcdSide(name, precision) if precision else BaselineSide(name)
    return {"load": time.perf_counter() - began}


def run(scenario: str, *arguments: Any) -> Seconds:
    return getattr(Worker.side, scenario)(*arguments)


def peak_gigabytes() -> float:
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated() / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
