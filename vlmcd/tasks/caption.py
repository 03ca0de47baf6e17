"""Captions pictures. All variants of all the pictures advance in one batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from PIL import Image

from vlmcd.adapters.format import Adapter
from vlmcd.cases.types import Caption, CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.methods.table import resolve
from vlmcd.methods.variants import DEFAULT_VARIANTS, VARIANTS, Variant, find_variant
from vlmcd.methods.views import Views
from vlmcd.models.running.backend import Backend
from vlmcd.settings import CAPTION_PRESETS, Settings, checked_text
from vlmcd.tasks.writing import Script, Writing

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


def check_fit(backend: Backend, adapter: Adapter | None) -> None:
    if adapter and not adapter.fits(backend.signature):
        raise VlmcdError(
            f"The adapter {adapter.name} was trained on other weights ({adapter.info.base_model}), "
            f"so it cannot be used with {backend.info.id}."
        )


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
    writing: Writing, picture: Image.Image, request: CaptionRequest
) -> tuple[CaptionCase, list[Script]]:
    """The case before anything is read, and a script for each of its captions."""
    backend, adapter, settings = writing.backend, request.adapter, request.settings
    check_fit(backend, adapter)
    usual_prompt = adapter.info.prompt if adapter else backend.family.caption_prompt
    prompt = usual_prompt if request.prompt is None else checked_text(request.prompt, "prompt")
    usual_tokens = adapter.info.usual_tokens if adapter else BLOCKED_TOKENS_WITHOUT_ADAPTER
    views, scripts, captions = Views(picture, settings, request.contrast), [], {}
    for name, variant in chosen_variants(backend, request).items():
        method = resolve(variant.method, settings, request.contrast is not None)
        text = backend.family.detail_prompt if variant.asks_for_detail else prompt
        blocked = usual_tokens if variant.blocked else 0
        scripts.append(writing.add(views, "", text, method, adapter if variant.adapted else None, blocked))
        captions[name] = Caption(
            variant=variant.titled(method), about=method.describe(settings), prompt=text, min_tokens=blocked
        )
    case = CaptionCase(
        image=picture,
        contrast=request.contrast,
        prompt=prompt,
        settings=settings,
        model=backend.info,
        adapter=adapter.identity if adapter else None,
        captions=captions,
        done=False,
    )
    return case, scripts


def caption(
    backend: Backend,
    pictures: Sequence[Image.Image],
    request: CaptionRequest,
    live: bool = True,
    candidates: bool = True,
) -> Iterator[list[CaptionCase]]:
    """Yields a case for each picture: if `live`, after every view and token, and in any case when done."""
    writing = Writing(backend, candidates)
    prepared = [prepare(writing, picture, request) for picture in pictures]

    def written(empty: Caption, script: Script) -> Caption:
        return empty.model_copy(
            update={**dict(writing.text(script)), "left_alone": bool(writing.notice(script))}
        )

    def so_far(case: CaptionCase, scripts: list[Script], done: bool = False) -> CaptionCase:
        pending = (
            name for one in scripts for name, source in one.sources.items() if source not in writing.ready
        )
        notices = ["" if request.adapter else no_adapter(backend), *map(writing.notice, scripts)]
        update = {
            "captions": dict(zip(case.captions, map(written, case.captions.values(), scripts), strict=True)),
            "pending": tuple(dict.fromkeys(pending)),
            "notice": " ".join(filter(None, dict.fromkeys(notices))),
        }
        finished = {"done": True, "seconds": writing.seconds(scripts)} if done else {}
        return case.model_copy(update=update | finished)

    if live:
        yield [so_far(*each) for each in prepared]
    for _ in writing.run(live=live):
        if live:
            yield [so_far(*each) for each in prepared]
    yield [so_far(*each, done=True) for each in prepared]
