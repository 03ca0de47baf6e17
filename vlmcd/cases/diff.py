"""What differs between two cases: a run and its re-run, or a pinned case and another."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from vlmcd.cases.document import AnyCase
from vlmcd.cases.types import AskCase, Text

DISTANCE_TOLERANCE = 0.001
ABSENT = "none"


class CaseDifference(NamedTuple):
    what: str
    first: str
    second: str


@dataclass(frozen=True)
class CaseComparison:
    setup: tuple[CaseDifference, ...]  # inputs, settings, model and libraries
    results: tuple[CaseDifference, ...]
    same_tokens: bool

    @property
    def sentence(self) -> str:
        if not self.same_tokens:
            return "The two runs wrote different tokens."
        if self.results:
            return "The two runs wrote the same tokens, but their views differ."
        return "The two runs wrote the same tokens."


def compare_cases(first: AnyCase, second: AnyCase) -> CaseComparison:
    setup = _differing(_setup(first), _setup(second))
    same_picture = first.image == second.image
    if not same_picture:
        sizes = [f"{case.image.width} × {case.image.height}" for case in (first, second)]
        setup.insert(0, CaseDifference("Picture", sizes[0], f"another, {sizes[1]}"))
    before, after = texts(first), texts(second)
    results = [
        _text_difference(name, before.get(name), after.get(name))
        for name in before | after
        if _tokens(before.get(name)) != _tokens(after.get(name))
    ]
    same_tokens = not results
    results += _differing({"Selected view": first.selected}, {"Selected view": second.selected})
    if same_picture and first.conversation == second.conversation:  # otherwise every distance differs
        results += _distance_differences(first, second)
    return CaseComparison(tuple(setup), tuple(results), same_tokens)


def texts(case: AnyCase) -> dict[str, Text]:
    """Everything that the model wrote, under names that match between cases with different methods."""
    if isinstance(case, AskCase):
        return {"Plain answer": case.plain, "Answer": case.contrasted}
    return {f"{caption.variant.title} caption": caption for caption in case.captions.values()}


def _tokens(text: Text | None) -> list[tuple[int, str]] | None:
    return [(step.token, step.text) for step in text.steps] if text else None  # models differ in their ids


def _text_difference(name: str, first: Text | None, second: Text | None) -> CaseDifference:
    if first and second:
        pairs = enumerate(zip_longest(first.tokens, second.tokens))
        name += f", from token {next((place for place, (a, b) in pairs if a != b), len(first.steps)) + 1}"
    return CaseDifference(name, *(text.attributed if text else ABSENT for text in (first, second)))


def _distance_differences(first: AnyCase, second: AnyCase) -> list[CaseDifference]:
    found = []
    measure = first.settings.distance
    distances = {view.name: view.distances[measure] for view in second.views}
    for view in first.views:
        before = view.distances[measure]
        after = distances.get(view.name, before)
        if abs(before - after) > DISTANCE_TOLERANCE:
            found.append(CaseDifference(f"Distance of {view.name}", f"{before:.3f}", f"{after:.3f}"))
    return found


def _setup(case: AnyCase) -> dict[str, object]:
    model = case.model
    facts: dict[str, object] = {"Prompt": case.conversation}
    if isinstance(case, AskCase):
        facts["Method"] = case.about.title
    elif case.adapter:
        facts["Adapter"] = f"{case.adapter.name}, step {case.adapter.step} ({case.adapter.digest[:8]})"
    return {
        **facts,
        "Model": model.id,
        "Revision": model.revision and model.revision[:12],
        "Precision": f"{model.precision} ({model.label})",
        "Device": model.device,
        **{f"Setting {name}": value for name, value in case.settings},
        **{f"Version of {name}": version for name, version in model.versions.items()},
    }


def _differing(first: dict[str, object], second: dict[str, object]) -> list[CaseDifference]:
    return [
        CaseDifference(name, _as_text(first.get(name)), _as_text(second.get(name)))
        for name in first | second
        if first.get(name) != second.get(name)
    ]


def _as_text(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(str, value)) or ABSENT
    return ABSENT if value is None else str(value)
