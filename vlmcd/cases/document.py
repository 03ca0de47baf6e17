"""Converts a case to and from versioned JSON, which refers to its pictures by file name."""

import json
from collections.abc import Callable
from typing import Any

from PIL import Image

from vlmcd.cases.migration import FORMAT_VERSION, migrated
from vlmcd.cases.types import AskCase, CaptionCase, SomeCase, Text
from vlmcd.errors import VlmcdError
from vlmcd.settings import DISTANCE_NAMES, MAX_NEW_TOKENS

AnyCase = AskCase | CaptionCase

FORMAT = "vlmcd-case"
MAX_VIEWS, MAX_FIRST_TOKENS, MAX_CANDIDATES = 48, 1000, 50
MAX_CREDIT, MAX_AUTHOR = 1000, 100
MAX_TITLE, MAX_NOTES, MAX_TAGS, MAX_TAG, MAX_TRUTH = 200, 10_000, 20, 50, 2000


def damaged(name: str) -> VlmcdError:
    return VlmcdError(f"{name} is damaged, or is not a vlmcd case.")


def dump_document(case: AnyCase, put: Callable[[str, Image.Image], str]) -> bytes:
    """The case as JSON. `put(label, picture)` must store a picture and return its file's name."""
    check_finished(case)
    check_annotations(case)
    fields: dict[str, Any] = case.model_dump(mode="json") | {"image": put("image", case.image)}
    fields["contrast"] = case.contrast and put("contrast", case.contrast)
    for number, view in enumerate(case.views):
        fields["views"][number]["picture"] = put(f"views/{number}", view.picture)
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, "case": fields}
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def load_document(data: bytes, get: Callable[[str], Image.Image], name: str) -> AnyCase:
    """The case in this JSON. `get` loads a picture by its file's name. Errors call the case `name`."""
    try:
        fields = _fields(json.loads(data), name)
        json.dumps(fields, ensure_ascii=False).encode()  # refuses lone surrogates, which no page can show
        views = fields.get("views", [])
        if len(views) > MAX_VIEWS:
            raise damaged(name)
        fields["image"] = get(fields["image"])
        fields["contrast"] = get(fields["contrast"]) if fields.get("contrast") else None
        for view in views:
            view["picture"] = get(view["picture"])
        case = (AskCase if fields["kind"] == "ask" else CaptionCase).model_validate(fields)
        check_annotations(case)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise damaged(name) from error
    if not _is_consistent(case):
        raise damaged(name)
    return case


def check_finished(case: SomeCase) -> SomeCase:
    if not case.done:
        raise VlmcdError("This result is not finished: run it to the end first.")
    return case


def check_annotations(case: AnyCase) -> None:
    counts = [
        ("title has", len(case.title), "characters", MAX_TITLE),
        ("author's name has", len(case.author), "characters", MAX_AUTHOR),
        ("notes have", len(case.notes), "characters", MAX_NOTES),
        ("credit has", len(case.credit), "characters", MAX_CREDIT),
        ("case has", len(case.tags), "tags", MAX_TAGS),
        ("longest tag has", max(map(len, case.tags), default=0), "characters", MAX_TAG),
        ("true answer has", len(case.truth), "characters", MAX_TRUTH),
    ]
    for subject, count, unit, limit in counts:
        if count > limit:
            raise VlmcdError(f"The {subject} {count:,} {unit}, and the limit is {limit:,}.")


def _fields(document: dict[str, Any], name: str) -> dict[str, Any]:
    if document["format"] != FORMAT or document["format_version"] < 1:
        raise damaged(name)
    if document["format_version"] > FORMAT_VERSION:
        raise VlmcdError(f"{name} was saved by a newer vlmcd: upgrade to open it.")
    return migrated(document["case"], document["format_version"])


def _is_consistent(case: AnyCase) -> bool:
    """Whether the case keeps the rules that its types cannot express, on which the rendering code relies."""
    if not case.done or case.pending:
        return False
    if isinstance(case, CaptionCase):
        return bool(case.captions) and all(map(_is_valid_text, case.captions.values()))
    names = [view.name for view in case.views]
    return (
        names[:1] == ["original"]
        and len(set(names)) == len(names)
        and 0 < len(case.first_tokens) <= MAX_FIRST_TOKENS
        and set(case.contrasts) <= set(names)
        and _is_valid_text(case.plain)
        and _is_valid_text(case.contrasted)
        and all(step.view in (None, *names) for step in case.contrasted.steps)
        and all(
            view.distances.keys() == set(DISTANCE_NAMES)
            and all(0 <= distance < 1e9 for distance in (view.distance, *view.distances.values()))
            and 0 < len(view.top) <= MAX_CANDIDATES
            and {token.id for token in view.top} <= {token.id for token in case.first_tokens}
            and len(view.probabilities) == len(case.first_tokens)
            and max(view.probabilities) > 1e-9
            and _are_probabilities(*view.probabilities, *(token.probability for token in view.top))
            for view in case.views
        )
    )


def _is_valid_text(text: Text) -> bool:
    return 0 < len(text.steps) <= MAX_NEW_TOKENS and all(
        len(step.candidates) <= MAX_CANDIDATES
        and any(c.id == step.token for c in step.candidates)
        and _are_probabilities(step.end_probability, step.moved)
        and all(_are_probabilities(c.original, c.contrast or 0, c.final) for c in step.candidates)
        for step in text.steps
    )


def _are_probabilities(*values: float) -> bool:
    return all(0 <= value <= 1.001 for value in values)  # a float32 sum can pass 1
