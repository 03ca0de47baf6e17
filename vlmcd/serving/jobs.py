"""What the page and the API ask of a model. Jobs are module-level generators, as ZeroGPU needs."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from PIL import Image

from vlmcd.adapters.format import Adapter
from vlmcd.cases.types import AskCase, CaptionCase
from vlmcd.methods.variants import find_variant
from vlmcd.settings import Settings

if TYPE_CHECKING:
    from vlmcd.model import Model


def compare(
    model: "Model",
    picture: Image.Image,
    question: str,
    style: str | None,
    methods: Sequence[str],
    settings: Settings,
) -> Iterator[list[AskCase]]:
    yield from model.stream_answers(picture, question, methods, style=style, **dict(settings))


def ask(
    model: "Model",
    picture: Image.Image,
    question: str,
    style: str | None,
    method: str,
    settings: Settings,
    show: Sequence[str] = (),
) -> Iterator[AskCase]:
    for (case,) in model.stream_answers(
        picture, question, [method], style=style, show=show, **dict(settings)
    ):
        yield case


def ask_again(
    model: "Model", case: AskCase, method: str, settings: Settings, show: Sequence[str]
) -> Iterator[AskCase | None]:
    """Gives nothing to draw until the first token, so that the cards on the page stay where they are."""
    for new in ask(model, case.image, case.question, case.style, method, settings, show):
        yield new if new.contrasted.steps else None


def caption(
    model: "Model",
    picture: Image.Image,
    variants: Sequence[str] | None,
    adapter: Adapter | None,
    prompt: str | None,
    settings: Settings,
) -> Iterator[CaptionCase]:
    for (case,) in model.stream_captions(
        [picture], variants, adapter=adapter, prompt=prompt, **dict(settings)
    ):
        yield case


def caption_or_baselines(
    model: "Model",
    picture: Image.Image,
    variants: Sequence[str],
    adapter: Adapter | None,
    prompt: str | None,
    settings: Settings,
) -> Iterator[CaptionCase]:
    """With no adapter the debiased captions are left out, and the case's notice says how to train one."""
    if not (adapter or model.adapter):
        variants = [name for name in variants if not find_variant(name).adapted] or ["base"]
    yield from caption(model, picture, variants, adapter, prompt, settings)


def look_ahead(model: "Model", picture: Image.Image, settings: Settings) -> Iterator[None]:
    """Encodes a new picture's views while its question is being typed."""
    from vlmcd.methods.views import make_views

    views = make_views(picture, settings)
    for name in ("original", *settings.views):
        model.backend.encode(views[name])
        yield None


def warm_up(model: "Model") -> Iterator[None]:
    """Being given the model is all that it takes."""
    yield None
