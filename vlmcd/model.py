"""The Python interface: a loaded model that answers, captions and explains."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vlmcd.adapters.format import RECIPES, Adapter, LogRow
from vlmcd.cases.annotate import annotate, coco_classes
from vlmcd.cases.display import Cases
from vlmcd.cases.explanations import Claim, Layer, Word
from vlmcd.cases.types import AskCase, CaptionCase, ModelInfo, SomeCase
from vlmcd.explain import checking
from vlmcd.explain.cases import typed_or_written, with_claims, with_map, with_scores
from vlmcd.explain.lens import layers_after
from vlmcd.explain.maps import MAPS, span_to_map
from vlmcd.explain.passage import scored_words
from vlmcd.explain.questioning import Questioner
from vlmcd.generation.adapters import shipped_adapter
from vlmcd.generation.recording import tokenize_answer
from vlmcd.images import Picture, load_image, load_images
from vlmcd.keywords import keywords
from vlmcd.methods.views import Views
from vlmcd.models.running.backend import Backend, Source
from vlmcd.settings import (
    ASK_PRESETS,
    CAPTION_PRESETS,
    MAX_CHECKED_CHARACTERS,
    Settings,
    checked_history,
    checked_text,
    listed,
    look_up,
    with_style,
)
from vlmcd.tasks import last
from vlmcd.tasks.ask import Question, answer
from vlmcd.tasks.caption import CaptionRequest, caption
from vlmcd.tasks.hunt.premises import with_doubted_premises
from vlmcd.tasks.hunt.search import Hunt
from vlmcd.tasks.hunt.suspects import Suspects
from vlmcd.tasks.train.trainer import Trainer, TrainingResult
from vlmcd.text.tagging import NOT_ENGLISH, is_english

if TYPE_CHECKING:
    from vlmcd.evaluate.reports.report import Report

AdapterChoice = Adapter | str | os.PathLike[str] | None
Turns = Sequence[tuple[str, str]]
ASKING, CAPTIONING = ASK_PRESETS["default"], CAPTION_PRESETS["default"]


def opened(adapter: AdapterChoice) -> Adapter | None:
    return adapter if adapter is None or isinstance(adapter, Adapter) else Adapter.open(adapter)


class Model:
    """A loaded model. Any further keywords of its methods are settings: see `vlmcd.Settings`."""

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
        return shipped_adapter(self.backend)

    @keywords(ASKING, preset="default", show=())
    def ask(
        self,
        image: Picture,
        question: str,
        method: str = "vscode",
        *,
        style: str | None = None,
        contrast: Picture | None = None,
        history: Turns = (),
        truth: str = "",
        **options: Any,
    ) -> AskCase:
        """Answers a question both plainly and with a method, and records every view and step.

        `style` is yes-no, one-word or letter, and adds that instruction. `contrast` is your own picture, to
        subtract instead of the method's views. `history` lists the earlier (question, answer) turns of a
        conversation. `truth` is the true answer, which marks the result. `preset`, `show` and settings such
        as `alpha`, `views` and `rule` are keywords too.
        """
        options |= {"style": style, "contrast": contrast, "history": history}
        return self.compare(image, question, [method], truth=truth, **options)[0]

    @keywords(ASKING, style=None, contrast=None, history=(), preset="default", show=())
    def compare(
        self, image: Picture, question: str, methods: str | Sequence[str], *, truth: str = "", **options: Any
    ) -> Cases[AskCase]:
        """Runs several methods on one question, which share their work. It takes the keywords of `ask`."""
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
        history: Turns = (),
        preset: str = "default",
        show: str | Sequence[str] = (),
        live: bool = True,
        **settings: Any,
    ) -> Iterator[list[AskCase]]:
        """Like `compare`, but yields the cases so far after every view and token."""
        picture = load_image(image)
        chosen = look_up("preset", preset, ASK_PRESETS).changed(**settings)
        own = None if contrast is None else load_image(contrast)
        shown = tuple(listed(show))
        turns = checked_history(history)
        questions = [
            Question(picture, question, name, style, chosen, shown, own, turns) for name in listed(methods)
        ]
        return with_doubted_premises(self.backend, answer(self.backend, questions, live))

    def hunt(self, image: Picture, *, detector: bool = True) -> Suspects:
        """Questions about the picture that the model probably answers wrongly, likeliest first.

        Each has the `question`, the model's `answer`, the `expected` one, and our `reason` for doubt.
        Without the `detector`, the only second opinion is zoom.
        """
        return last(self.stream_suspects(image, detector=detector))

    def stream_suspects(self, image: Picture, *, detector: bool = True) -> Iterator[Suspects]:
        """Like `hunt`, but yields the suspects so far after each step of the search."""
        return Hunt(self.backend, load_image(image), detector).run()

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
        """Captions one picture in each of these variants. The default is base, blocked and debiased.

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
        """Captions a few pictures in one batch, which is faster. It takes the keywords of `caption`."""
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
        """Like `captions`, but yields the cases so far after every view and token."""
        chosen = look_up("preset", preset, CAPTION_PRESETS).changed(**settings)
        own = None if contrast is None else load_image(contrast)
        request = CaptionRequest(listed(variants), opened(adapter) or self.adapter, prompt, chosen, own)
        return caption(self.backend, load_images(images), request, live)

    def look(
        self,
        image: Picture,
        question: str,
        word: str | tuple[int, int] | None = None,
        *,
        text: str | None = None,
        style: str | None = None,
        history: Turns = (),
        adapter: AdapterChoice = None,
        by: str = "auto",
        **settings: Any,
    ) -> np.ndarray:
        """A heat map [rows, columns], from 0 to 1, of where in the photo the model looks for a word.

        `word` is a word of the model's plain answer, or of a `text` of your own. The default is the yes or
        no, or else the word that depends most on the picture. `by` may be "heads", "gradient" or "attention".
        """
        draw = look_up("kind of map", by, MAPS)
        views = Views(load_image(image), Settings.checked(**settings))
        prompt = with_style(checked_text(question), style)
        source = Source(views["original"], prompt, opened(adapter), history=checked_history(history))
        passage = typed_or_written(self.backend, views, source, text, whole=word is not None)
        return draw(self.backend, passage, span_to_map(self.backend, passage, word))

    def layers(
        self,
        image: Picture,
        question: str,
        *,
        style: str | None = None,
        history: Turns = (),
        **settings: Any,
    ) -> list[Layer]:
        """The logit lens: each layer's likeliest first tokens, in `top` and in `top_without_picture`.

        With the setting `opening`, it is for the token that follows those words.
        """
        views = Views(load_image(image), Settings.checked(**settings))
        prompt = with_style(checked_text(question), style)
        source = Source(views["original"], prompt, history=checked_history(history))
        if opening := views.settings.opening.strip():
            source = replace(source, opening=tokenize_answer(self.backend.family, prompt, opening)[0])
        return list(layers_after(self.backend, source))

    def score(
        self,
        image: Picture,
        text: str,
        *,
        prompt: str | None = None,
        history: Turns = (),
        adapter: AdapterChoice = None,
        **settings: Any,
    ) -> list[Word]:
        """Each word's probability with the picture and without it, as a caption or as `prompt`'s answer."""
        own = opened(adapter)
        views = Views(load_image(image), Settings.checked(**settings))
        usual = own.info.prompt if own else self.backend.family.caption_prompt
        asked = usual if prompt is None else checked_text(prompt, "prompt")
        source = Source(views["original"], asked, own, history=checked_history(history))
        passage = typed_or_written(self.backend, views, source, checked_text(text, "text"))
        return list(scored_words(self.backend, passage))

    def check(self, image: Picture, text: str) -> list[Claim]:
        """The objects, attributes, counts and relations that an English text claims, with their `support`."""
        text = text and checked_text(text, "text", MAX_CHECKED_CHARACTERS)
        if not is_english(text):
            warnings.warn(NOT_ENGLISH, stacklevel=2)
        return checking.check(Questioner(self.backend, load_image(image)), text)

    def explain(
        self,
        case: SomeCase,
        word: str | tuple[int, int] | None = None,
        *,
        text: str | None = None,
        hide: bool = False,
        attention: bool = False,
        layers: bool = False,
        adapter: AdapterChoice = None,
    ) -> SomeCase:
        """A copy of the case with a word's map and every word's probabilities, for its files and figures.

        `text` names one of `case.texts`, by default the last. `hide` blacks out the map's hot region and asks
        again. `layers` adds the logit lens at the word. An adapter that does not ship with vlmcd must be
        given.
        """
        return with_map(
            self.backend, case, word, text, opened(adapter), hide=hide, attention=attention, layers=layers
        )

    def with_claims(self, case: SomeCase) -> SomeCase:
        """A copy of the case in which every text has its checked `claims`."""
        return with_claims(self.backend, case)

    def with_scores(self, case: SomeCase, *, adapter: AdapterChoice = None) -> SomeCase:
        """A copy of the case in which every text has its `scored_words`."""
        return with_scores(self.backend, case, opened(adapter))

    @keywords(
        ASKING,
        images=None,
        adapter=None,
        stages=False,
        pressure=False,
        prompt=None,
        style=None,
        preset="default",
        cost=True,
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
        from vlmcd.evaluate.in_python import evaluate_loaded  # the one call to a higher layer

        options |= {"methods": methods, "measures": measures, "limit": limit, "vary": vary, "seeds": seeds}
        return evaluate_loaded(self.backend, benchmark, Path(data), Path(out), **options)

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
