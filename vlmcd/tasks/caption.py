"""Captions pictures. All variants of all the pictures advance in one batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from PIL import Image

from vlmcd.adapters.format import Adapter
from vlmcd.cases.types import Caption, CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.methods.loop import Group
from vlmcd.methods.table import METHODS
from vlmcd.methods.variants import DEFAULT_VARIANTS, VARIANTS
from vlmcd.methods.views import derive_seed, make_views
from vlmcd.models.backend import Backend, Ready, Source
from vlmcd.settings import CAPTION_PRESETS, Settings, checked_text, look_up
from vlmcd.tasks.recording import write

BLOCKED_TOKENS_WITHOUT_ADAPTER = 40


@dataclass(frozen=True)
class CaptionRequest:
    variants: Sequence[str] | None = None  # None: base, blocked and, if there is an adapter, debiased
    adapter: Adapter | None = None
    prompt: str | None = None  # None: the adapter's, or else the family's
    settings: Settings = CAPTION_PRESETS["default"]


def no_adapter(backend: Backend) -> str:
    command = f"vlmcd debias FOLDER --out DIR --model {backend.info.id}"
    return f"This model has no EOS adapter yet: train one with `{command}`."


def variant_names(backend: Backend, request: CaptionRequest) -> list[str]:
    if request.variants is None:
        return [name for name in DEFAULT_VARIANTS if request.adapter or not VARIANTS[name].adapted]
    if not request.variants:
        raise VlmcdError("Choose at least one caption variant.")
    for name in request.variants:
        variant = look_up("caption variant", name, VARIANTS)
        if variant.adapted and not request.adapter:
            raise VlmcdError(no_adapter(backend))
        if variant.method != "plain" and request.settings.beams > 1:
            raise VlmcdError(
                "Beam search cannot be combined with VSCoDe: set beams to 1, or leave VSCoDe out."
            )
    return list(dict.fromkeys(name.strip().lower() for name in request.variants))


def plan(
    backend: Backend, picture: Image.Image, request: CaptionRequest
) -> tuple[CaptionCase, dict[str, Group]]:
    adapter, settings = request.adapter, request.settings
    if adapter and not adapter.fits(backend.signature):
        raise VlmcdError(
            f"The adapter {adapter.name} was trained on other weights ({adapter.info.base_model}), "
            f"so it cannot be used with {backend.info.id}."
        )
    usual_prompt = adapter.info.prompt if adapter else backend.family.caption_prompt
    prompt = usual_prompt if request.prompt is None else checked_text(request.prompt, "prompt")
    usual_tokens = adapter.info.usual_tokens if adapter else BLOCKED_TOKENS_WITHOUT_ADAPTER
    views = make_views(picture, settings)
    seed = derive_seed(settings.seed, views["original"].key, prompt)
    groups, captions = {}, {}
    for name in variant_names(backend, request):
        variant, method = VARIANTS[name], METHODS[VARIANTS[name].method]
        text = backend.family.detail_prompt if variant.asks_for_detail else prompt
        source = Source(views["original"], text, adapter if variant.adapted else None)
        contrasts = tuple(
            (view, replace(source, view=views[view])) for view in method.contrasts(settings, seed)
        )
        groups[name] = Group(
            source, method, settings, seed, contrasts, usual_tokens if variant.blocked else 0
        )
        captions[name] = Caption(prompt=text, min_tokens=groups[name].min_tokens)
    case = CaptionCase(
        image=picture,
        prompt=prompt,
        settings=settings,
        model=backend.info,
        adapter=adapter.identity if adapter else None,
        notice="" if adapter else no_adapter(backend),
        captions=captions,
        done=False,
    )
    return case, groups


def named_sources(groups: dict[str, Group]) -> list[tuple[str, Source]]:
    pairs = [pair for group in groups.values() for pair in (("original", group.original), *group.contrasts)]
    return [(name, source) for name, source in pairs if isinstance(source, Source)]


def caption(
    backend: Backend, pictures: Sequence[Image.Image], request: CaptionRequest, candidates: bool = True
) -> Iterator[list[CaptionCase]]:
    """Yields a case for each picture after every view and token."""
    plans = [plan(backend, picture, request) for picture in pictures]
    ready: dict[Source, Ready] = {}

    def waiting() -> list[CaptionCase]:
        pending = [
            dict.fromkeys(n for n, s in named_sources(groups) if s not in ready) for _, groups in plans
        ]
        return [
            case.model_copy(update={"pending": tuple(p)}) for (case, _), p in zip(plans, pending, strict=True)
        ]

    yield waiting()
    for streams in backend.prefill(source for _, groups in plans for _, source in named_sources(groups)):
        ready |= streams
        yield waiting()

    if request.settings.beams > 1:
        for _, groups in plans:
            for name, group in groups.items():
                assert isinstance(group.original, Source)
                groups[name] = replace(
                    group, forced=backend.beam_search(group.original, group.settings, group.min_tokens)
                )
                yield waiting()

    all_groups = [group for _, groups in plans for group in groups.values()]
    for recorders in write(backend, all_groups, ready, candidates):
        cases = []
        for case, groups in plans:
            texts = {
                name: case.captions[name].model_copy(update=dict(recorders[g].text))
                for name, g in groups.items()
            }
            reading = sum(ready[source].seconds for source in {source for _, source in named_sources(groups)})
            seconds = reading + max(recorders[group].seconds for group in groups.values())
            cases.append(case.model_copy(update={"captions": texts, "seconds": seconds}))
        yield cases
    yield [case.model_copy(update={"done": True}) for case in cases]
