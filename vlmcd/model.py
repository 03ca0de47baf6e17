"""The Python interface: a loaded model that answers and captions."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from vlmcd.adapters.format import RECIPES, Adapter, LogRow, shipped_adapters
from vlmcd.cases.annotate import annotate, coco_classes
from vlmcd.cases.display import Cases
from vlmcd.cases.types import AskCase, CaptionCase, ModelInfo
from vlmcd.images import Picture, load_image, load_images
from vlmcd.keywords import keywords
from vlmcd.models.running.backend import Backend
from vlmcd.settings import ASK_PRESETS, CAPTION_PRESETS, listed, look_up
from vlmcd.tasks.ask import Question, answer
from vlmcd.tasks.caption import CaptionRequest, caption
from vlmcd.tasks.explaining import AdapterChoice, Explaining, opened
from vlmcd.tasks.train.trainer import Trainer, TrainingResult

if TYPE_CHECKING:
    from vlmcd.evaluate.reports.report import Report

UpdateT = TypeVar("UpdateT")
ASKING, CAPTIONING = ASK_PRESETS["default"], CAPTION_PRESETS["default"]


def last(updates: Iterable[UpdateT]) -> UpdateT:
    return deque(updates, maxlen=1)[0]


class Model(Explaining):
    """A loaded model. Keywords that a call does not name are settings: see `vlmcd.Settings`."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def __repr__(self) -> str:
        return f"<vlmcd model {self.info.id} ({self.info.label}) on {self.info.device}>"

    @property
    def info(self) -> ModelInfo:
        return self.backend.info

    @property
    def adapter(self) -> Adapter | None:
        """The EOS adapter that ships for this model, if there is one."""
        return next((adapter for adapter in shipped_adapters() if adapter.fits(self.backend.signature)), None)

    @keywords(ASKING, preset="default", show=())
    def ask(
        self,
        image: Picture,
        question: str,
        method: str = "vscode",
        *,
        style: str | None = None,
        contrast: Picture | None = None,
        truth: str = "",
        **options: Any,
    ) -> AskCase:
        """The plain answer beside a method's, with every view and step.

        `style` is yes-no, one-word or letter, and adds that instruction. `contrast` is your own picture, to
        subtract instead of the method's views. `truth` is the true answer, which marks the result.
        `preset`, `show` and settings such as `alpha`, `views` and `rule` are keywords too.
        """
        return self.compare(
            image, question, [method], style=style, contrast=contrast, truth=truth, **options
        )[0]

    @keywords(ASKING, style=None, contrast=None, preset="default", show=())
    def compare(
        self, image: Picture, question: str, methods: str | Sequence[str], *, truth: str = "", **options: Any
    ) -> Cases[AskCase]:
        """Several methods on one question, sharing their work. It takes the keywords of `ask`."""
        cases = last(self.stream_answers(image, question, methods, live=False, **options))
        return Cases(annotate(case, truth=truth) for case in cases)

    @keywords(ASKING)
    def stream_answers(
        self,
        image: Picture,
        question: str,
        methods: str | Sequence[str] = "vscode",
        *,
        style: str | None = None,
        contrast: Picture | None = None,
        preset: str = "default",
        show: str | Sequence[str] = (),
        live: bool = True,
        **settings: Any,
    ) -> Iterator[list[AskCase]]:
        """`compare`, as it goes: a case for each method, after every view and token."""
        picture, chosen = load_image(image), look_up("preset", preset, ASK_PRESETS).changed(**settings)
        own, shown = None if contrast is None else load_image(contrast), tuple(listed(show))
        questions = [Question(picture, question, name, style, chosen, shown, own) for name in listed(methods)]
        return answer(self.backend, questions, live)

    @keywords(CAPTIONING, contrast=None, preset="default")
    def caption(
        self,
        image: Picture,
        variants: str | Sequence[str] | None = None,
        *,
        adapter: AdapterChoice = None,
        prompt: str | None = None,
        objects: str | Sequence[str] | None = None,
        **options: Any,
    ) -> CaptionCase:
        """Captions of one picture: base, blocked and debiased, or else these variants.

        A variant may also be base- or debiased- followed by any method, such as "base-vcd". `objects` lists
        every COCO object in the picture, so that any other is marked false. `preset`, `contrast` and settings
        are keywords too.
        """
        known = None if objects is None else coco_classes(objects)
        (case,) = self.captions([image], variants, adapter=adapter, prompt=prompt, **options)
        return annotate(case, objects=known)

    @keywords(CAPTIONING, adapter=None, prompt=None, contrast=None, preset="default")
    def captions(
        self, images: Sequence[Picture], variants: str | Sequence[str] | None = None, **options: Any
    ) -> Cases[CaptionCase]:
        """A few pictures in one batch, which is faster than one by one, with the keywords of `caption`."""
        return Cases(last(self.stream_captions(images, variants, live=False, **options)))

    @keywords(CAPTIONING)
    def stream_captions(
        self,
        images: Sequence[Picture],
        variants: str | Sequence[str] | None = None,
        *,
        adapter: AdapterChoice = None,
        prompt: str | None = None,
        contrast: Picture | None = None,
        preset: str = "default",
        live: bool = True,
        **settings: Any,
    ) -> Iterator[list[CaptionCase]]:
        """`captions`, as it goes: a case for each picture, after every view and token."""
        chosen = look_up("preset", preset, CAPTION_PRESETS).changed(**settings)
        own = None if contrast is None else load_image(contrast)
        request = CaptionRequest(listed(variants), opened(adapter) or self.adapter, prompt, chosen, own)
        return caption(self.backend, load_images(images), request, live)

    @keywords(
        ASKING, images=None, adapter=None, stages=False, prompt=None, style=None, preset="default", cost=True
    )
    def evaluate(
        self,
        benchmark: str,
        data: str | os.PathLike[str],
        out: str | os.PathLike[str],
        *,
        methods: str | Sequence[str] | None = None,
        measures: str | Sequence[str] = (),
        limit: int | None = None,
        vary: Mapping[str, Any] | Sequence[Mapping[str, Any]] = (),
        seeds: int | Sequence[int] = (),
        **options: Any,
    ) -> "Report":
        """`vlmcd eval` on this model: measures methods on a benchmark into `out`, or resumes the run there.

        Each dict of settings in `vary` runs the methods again. The command's other options, such as `images`,
        `adapter`, `cost` and `retriever`, are keywords too, and so are settings.
        """
        from vlmcd.evaluate.in_python import evaluate_loaded  # evaluation is built on this class

        options |= {"methods": methods, "measures": measures, "limit": limit, "vary": vary, "seeds": seeds}
        return evaluate_loaded(self, benchmark, Path(data), Path(out), **options)

    @keywords(RECIPES["default"])
    def debias(
        self,
        folder: str | os.PathLike[str],
        out: str | os.PathLike[str],
        *,
        preset: str = "default",
        on_step: Callable[[LogRow], None] | None = None,
        **recipe: Any,
    ) -> TrainingResult:
        """Trains an EOS adapter into `out`, or resumes the run that is there. This model does not change."""
        chosen = look_up("preset", preset, RECIPES).changed(**recipe)
        return Trainer(self.backend, Path(folder), Path(out), chosen).run(on_step)
