"""Compares vlmcd with plain transformers, on one checkpoint and device. One copy is in memory at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image, ImageOps
from torch import Tensor

from vlmcd import progress
from vlmcd.cases.types import ModelInfo
from vlmcd.methods.views import Views
from vlmcd.models import devices
from vlmcd.models.loading.build import build, prepared_plan, read_plain
from vlmcd.models.loading.pretrained import explaining_faults, quietly
from vlmcd.models.running.backend import Backend, Source
from vlmcd.settings import Settings
from vlmcd.tasks.ask import Question, answer

QUESTION = "Is there a cat in the image?"
MOST_TOKENS = 48
LONGEST_SIDE = 512  # below every family's cap on tokens
# How far a token's probability may differ. Rounding in 16 bits or fewer depends on the batch.
FLOAT32, SIXTEEN_BITS, APPROXIMATE = 0.002, 0.05, 0.2


@dataclass(frozen=True)
class Check:
    name: str
    ours: str
    theirs: str
    finding: str
    passed: bool


@dataclass(frozen=True)
class Outputs:
    """The outputs of either vlmcd or transformers for the picture."""

    tokens: list[int]  # the greedy description
    steps: Tensor  # [tokens, vocabulary], before each token of transformers' description
    question: Tensor  # [2, vocabulary]: the first logits of a question on the picture and on its negative
    ends: list[int]
    last: int | None = None  # the token at which transformers' short caption stopped


@torch.no_grad()
def by_transformers(family: Any, picture: Image.Image) -> Outputs:
    """Runs the model's own processor and `generate`. The family supplies only the prompt's wording."""
    model = family.model
    configured = model.generation_config.eos_token_id
    ends = [configured] if isinstance(configured, int) else list(configured or ())

    def generate(shown: Image.Image, text: str, most: int) -> tuple[list[int], Tensor]:
        progress.report("Running plain transformers")
        output = model.generate(
            **family.processed(shown, text).to(model.device, model.dtype),
            **{"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0, "no_repeat_ngram_size": 0},
            min_length=0,
            max_new_tokens=most,
            eos_token_id=[*{*ends, *family.end_tokens}],  # stop at the end tokens of either side
            output_logits=True,
            return_dict_in_generate=True,
        )
        return output.sequences[0, -len(output.logits) :].tolist(), torch.cat(output.logits).float().cpu()

    with quietly(), devices.exact_float32():
        tokens, steps = generate(picture, family.detail_prompt, MOST_TOKENS)
        caption, _ = generate(picture, family.caption_prompt, MOST_TOKENS)
        first = [generate(shown, QUESTION, 1)[1] for shown in (picture, ImageOps.invert(picture))]
    return Outputs(tokens, steps, torch.cat(first), ends, caption[-1])


def by_vlmcd(backend: Backend, picture: Image.Image, text: Sequence[int]) -> Outputs:
    progress.report("Running vlmcd")
    settings = Settings(max_new_tokens=MOST_TOKENS)
    prompt = backend.family.detail_prompt
    views = Views(picture, settings)
    *_, (case,) = answer(backend, [Question(picture, prompt, "plain", settings=settings)], live=False)
    sources = [
        Source(views["original"], prompt),
        *(Source(views[name], QUESTION) for name in ("original", "color")),
    ]
    ready = {source: one.stream for some in backend.prefill(sources) for source, one in some.items()}
    batch = backend.join([ready[sources[0]], ready[sources[2]]])  # two lengths, so that one is padded
    steps = [ready[sources[0]].logits, *(batch.advance([0, 1], [token] * 2)[0] for token in text[:-1])]
    question = torch.stack([ready[source].logits for source in sources[1:]])
    return Outputs(case.plain.tokens, torch.stack(steps).cpu(), question.cpu(), backend.family.end_tokens)


def compare(ours: Outputs, theirs: Outputs, tokenizer: Any, limit: float) -> list[Check]:
    def logits(name: str, own: Tensor, other: Tensor) -> Check:
        p, q = own.softmax(-1), other.softmax(-1)
        row, token = divmod(int((p - q).abs().argmax()), p.shape[1])
        gap, logit_gap = float((p - q).abs().max()), float((own - other).abs().max())
        finding = f"logits within {logit_gap:.1e}, probabilities within {gap:.1e}"
        return Check(name, f"{p[row, token]:.5f}", f"{q[row, token]:.5f}", finding, gap <= limit)

    def spelled(tokens: Sequence[int | None]) -> str:
        return " ".join(repr(tokenizer.decode([token])) for token in tokens) or "none"

    pairs = enumerate(zip(ours.tokens, theirs.tokens, strict=False))
    parting = next((place for place, (own, other) in pairs if own != other), None)
    same = ours.tokens == theirs.tokens
    said = f"the same {len(ours.tokens)} tokens"
    if parting is not None:
        p = theirs.steps[parting].softmax(-1)
        same = bool(p.max() - p[ours.tokens[parting]] <= 2 * limit)
        said = f"they part at token {parting + 1}" + ", a near tie" * same
    elif not same:
        said = "one ends earlier"
    texts = (tokenizer.decode(side.tokens, skip_special_tokens=True).strip() for side in (ours, theirs))

    last = theirs.last
    ended = last in (*ours.ends, *theirs.ends)
    ending = f"a caption ends with {spelled([last])}" if ended else f"no end within {MOST_TOKENS} tokens"
    ending += ", which the config omits" * (ended and last not in theirs.ends)
    return [
        logits("First token", ours.steps[:1], theirs.steps[:1]),
        logits("Every token of a text", ours.steps, theirs.steps),
        logits("A further question, two views", ours.question, theirs.question),
        Check("Greedy text", next(texts), next(texts), said, same),
        Check("End tokens", spelled(ours.ends), spelled(theirs.ends), ending, last in ours.ends or not ended),
    ]


def verify(name: str, precision: str, picture: Image.Image) -> tuple[ModelInfo, float, list[Check]]:
    """The model as it ran, how far a probability may differ in its arithmetic, and the checks."""
    plan = prepared_plan(name, precision)
    picture = picture.copy()
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    with explaining_faults(plan.files):
        plain = plan.family(*read_plain(plan))
    theirs = by_transformers(plain, picture)
    del plain
    devices.release()
    backend = build(plan)
    ours = by_vlmcd(backend, picture, theirs.tokens)
    info = backend.info
    limit = APPROXIMATE if info.approximate else FLOAT32 if info.arithmetic == "float32" else SIXTEEN_BITS
    return info, limit, compare(ours, theirs, backend.family.tokenizer, limit)
