"""Captions pictures. All variants of all the pictures advance in one batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from PIL import Image

from vlmcd.adapters.format import Adapter
from vlmcd.cases.types import Caption, CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.explain.tools import ModelTools
from vlmcd.generation.adapters import check_fit
from vlmcd.generation.writing import BatchWriter, Generation
from vlmcd.methods.table import resolve
from vlmcd.methods.variants import DEFAULT_VARIANTS, VARIANTS, Variant, find_variant
from vlmcd.methods.views import Views
from vlmcd.models.running.backend import Backend, Source
from vlmcd.settings import CAPTION_PRESETS, Settings, checked_text

BLOCKED_TOKENS_WITHOUT_ADAPTER = 40


@dataclass(frozen=True)
class CaptionRequest:
    variants: Sequence[str] | None = None  # None: base, blocked and, if there is an adapter, debiased
    adapter: Adapter | None = None
    prompt: str | None = None  # None: the adapter's, or else the family's
    settings: Settings = CAPTION_PRESETS["default"]
    contrast: Image.Image | None = None  # the user's own view


def no_adapter(backend: Backend) -> str:
    command = f"vlmcd debias FOLDER --out DIR --model {backend.info.id}"
    return f"This model has no EOS adapter yet: train one with `{command}`."


def chosen_variants(backend: Backend, request: CaptionRequest) -> dict[str, Variant]:
    if request.variants is None:
        return {
            name: VARIANTS[name] for name in DEFAULT_VARIANTS if request.adapter or not VARIANTS[name].adapted
        }
    if not request.variants:
        raise VlmcdError("Choose at least one caption variant.")
    variants = {str(name).strip().lower(): find_variant(name) for name in request.variants}
    if not request.adapter and any(variant.adapted for variant in variants.values()):
        raise VlmcdError(no_adapter(backend))
    return variants


def prepare(
    writer: BatchWriter, picture: Image.Image, request: CaptionRequest
) -> tuple[CaptionCase, list[Generation]]:
    """The case before the model has run, and a generation for each of its captions."""
    backend = writer.backend
    adapter, settings = request.adapter, request.settings
    check_fit(backend, adapter)
    usual_prompt = adapter.info.prompt if adapter else backend.family.caption_prompt
    prompt = usual_prompt if request.prompt is None else checked_text(request.prompt, "prompt")
    usual_tokens = adapter.info.usual_tokens if adapter else BLOCKED_TOKENS_WITHOUT_ADAPTER
    views = Views(picture, settings, request.contrast)
    texts = []
    captions = {}
    stated = settings
    for name, variant in chosen_variants(backend, request).items():
        method = resolve(variant.method, settings, request.contrast is not None)
        stated = stated.with_defaults(method.settings)
        asked = backend.family.detail_prompt if variant.asks_for_detail else prompt
        blocked = usual_tokens if variant.blocked else 0
        original = Source(views["original"], asked, adapter if variant.adapted else None)
        texts.append(writer.add(views, "", original, method, blocked))
        captions[name] = Caption(
            variant=variant.titled(method), about=method.describe(settings), prompt=asked, min_tokens=blocked
        )
    case = CaptionCase(
        image=picture,
        contrast=request.contrast,
        prompt=prompt,
        settings=stated,
        model=backend.info,
        adapter=adapter.identity if adapter else None,
        captions=captions,
        done=False,
    )
    return case, texts


def caption(
    backend: Backend,
    pictures: Sequence[Image.Image],
    request: CaptionRequest,
    live: bool = True,
    candidates: bool = True,
) -> Iterator[list[CaptionCase]]:
    """Yields a list with a case for each picture when done, and if `live` after every view and token."""
    writer = BatchWriter(backend, ModelTools, candidates)
    prepared = [prepare(writer, picture, request) for picture in pictures]

    def written(empty: Caption, text: Generation) -> Caption:
        return empty.model_copy(update={**dict(text.recorder.text), "left_alone": bool(text.notice)})

    def so_far(case: CaptionCase, texts: list[Generation], done: bool = False) -> CaptionCase:
        pending = (name for one in texts for name in one.sources if one.sources[name] not in writer.ready)
        notices = ["" if request.adapter else no_adapter(backend), *(text.notice for text in texts)]
        update = {
            "captions": dict(zip(case.captions, map(written, case.captions.values(), texts), strict=True)),
            "pending": tuple(dict.fromkeys(pending)),
            "notice": " ".join(filter(None, dict.fromkeys(notices))),
        }
        finished = {"done": True, "seconds": writer.seconds(texts)} if done else {}
        return case.model_copy(update=update | finished)

    for _ in writer.run(live=live):
        if live:
            yield [so_far(*each) for each in prepared]
    yield [so_far(*each, done=True) for each in prepared]
