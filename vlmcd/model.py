"""The Python interface: a loaded model that answers and captions."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image

from vlmcd.adapters.format import RECIPES, Adapter, LogRow, shipped_adapters
from vlmcd.cases.types import AskCase, CaptionCase, ModelInfo
from vlmcd.images import load_image
from vlmcd.models.backend import Backend
from vlmcd.settings import ASK_PRESETS, CAPTION_PRESETS, look_up
from vlmcd.tasks.ask import Question, answer
from vlmcd.tasks.caption import CaptionRequest, caption
from vlmcd.tasks.train.trainer import Outcome, Trainer

Picture = str | os.PathLike[str] | Image.Image
Result = TypeVar("Result")


def last(updates: Iterable[Result]) -> Result:
    return deque(updates, maxlen=1)[0]


class Model:
    """Keyword arguments that a method does not name are settings: see `vlmcd.Settings`."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    @property
    def info(self) -> ModelInfo:
        return self.backend.info

    @property
    def adapter(self) -> Adapter | None:
        """The EOS adapter that ships for this model, if there is one."""
        return next((adapter for adapter in shipped_adapters() if adapter.fits(self.backend.signature)), None)

    def ask(self, image: Picture, question: str, method: str = "vscode", **options: Any) -> AskCase:
        return self.compare(image, question, [method], **options)[0]

    def compare(self, image: Picture, question: str, methods: Sequence[str], **options: Any) -> list[AskCase]:
        """Several methods on one question, sharing their work."""
        return last(self.stream_answers(image, question, methods, live=False, **options))

    def stream_answers(
        self,
        image: Picture,
        question: str,
        methods: Sequence[str] = ("vscode",),
        *,
        style: str | None = None,
        preset: str = "default",
        show: Sequence[str] = (),
        live: bool = True,
        **settings: Any,
    ) -> Iterator[list[AskCase]]:
        """`compare`, as it goes: a case for each method, after every view and token."""
        picture, chosen = load_image(image), look_up("preset", preset, ASK_PRESETS).changed(**settings)
        questions = [Question(picture, question, method, style, chosen, tuple(show)) for method in methods]
        return answer(self.backend, questions, live)

    def caption(self, image: Picture, variants: Sequence[str] | None = None, **options: Any) -> CaptionCase:
        return self.captions([image], variants, **options)[0]

    def captions(
        self, images: Sequence[Picture], variants: Sequence[str] | None = None, **options: Any
    ) -> list[CaptionCase]:
        """A few pictures in one batch, which is faster than one by one."""
        return last(self.stream_captions(images, variants, **options))

    def stream_captions(
        self,
        images: Sequence[Picture],
        variants: Sequence[str] | None = None,
        *,
        adapter: Adapter | str | os.PathLike[str] | None = None,
        prompt: str | None = None,
        preset: str = "default",
        **settings: Any,
    ) -> Iterator[list[CaptionCase]]:
        """`captions`, as it goes: a case for each picture, after every view and token."""
        if adapter is not None and not isinstance(adapter, Adapter):
            adapter = Adapter.open(adapter)
        chosen = look_up("preset", preset, CAPTION_PRESETS).changed(**settings)
        request = CaptionRequest(variants, adapter or self.adapter, prompt, chosen)
        return caption(self.backend, [load_image(image) for image in images], request)

    def debias(
        self,
        folder: str | os.PathLike[str],
        out: str | os.PathLike[str],
        *,
        preset: str = "default",
        on_step: Callable[[LogRow], None] | None = None,
        **recipe: Any,
    ) -> Outcome:
        """Trains an EOS adapter into `out`, or resumes the run that is there. This model does not change."""
        chosen = look_up("preset", preset, RECIPES).changed(**recipe)
        return Trainer(self.backend, Path(folder), Path(out), chosen).run(on_step)
