"""Records the loop's choices as the plain data that a case keeps."""

import re
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from transformers.convert_slow_tokenizer import bytes_to_unicode

from vlmcd.cases.types import Candidate, Revision, Step, Text
from vlmcd.methods.loop import Choice
from vlmcd.methods.method import Fork
from vlmcd.models.family import Family

CANDIDATES = 5
INCOMPLETE = "\ufffd"
_BYTES = {letter: byte for byte, letter in bytes_to_unicode().items()}


def significant(value: float) -> float:
    """Six digits keep files small, and are all that float32 has."""
    return float(f"{value:.6g}")


def rounded(values: Tensor) -> list[float]:
    return [significant(value) for value in values.tolist()]


@lru_cache(maxsize=8192)
def token_text(tokenizer: Any, token: int) -> str:
    """How one token reads alone. A part of a character shows as its bytes, such as 0xE7."""
    spelling, text = tokenizer.convert_ids_to_tokens(token) or f"<{token}>", tokenizer.decode([token])
    if INCOMPLETE in text and re.fullmatch(r"<0x\w\w>", spelling):
        return f"‹{spelling[1:-1]}›"
    if INCOMPLETE in text and set(spelling) <= _BYTES.keys():
        escaped = bytes(_BYTES[letter] for letter in spelling).decode(errors="surrogateescape")
        return re.sub("[\udc80-\udcff]", lambda byte: f"‹0x{ord(byte[0]) - 0xDC00:X}›", escaped)
    return f" {text}" if spelling.startswith("▁") and not text.startswith(" ") else text or spelling


class Recorder:
    """One text so far. Benchmarks save time by leaving out the candidates."""

    def __init__(self, family: Family, candidates: bool) -> None:
        self.family, self.candidates = family, candidates
        self.text, self.seconds = Text(), 0.0

    def decode(self, tokens: Any) -> str:
        """Never ends in half a character: the next token may complete it, or the text may stop there."""
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        return self.family.tokenizer.decode(list(tokens), **options).rstrip(INCOMPLETE)

    def record(self, choice: Choice) -> None:
        own, allowed, final = choice.original.softmax(-1), choice.allowed.softmax(-1), choice.final
        end, moved = own[self.family.end_tokens].sum(), (final - allowed).abs().sum() / 2
        changed = final.gather(0, allowed.argmax()[None])[0] < final.max()
        figures = torch.stack([end, moved, changed.float()]).tolist()  # one wait for a GPU
        steps, ended = self.text.steps, choice.token in self.family.end_tokens
        written = sum(len(step.text) for step in steps)
        step = Step(
            token=choice.token,
            text="" if ended else self.decode([*self.text.tokens, choice.token])[written:],
            view=choice.view,
            end_probability=figures[0],
            moved=round(figures[1], 6),
            changed=bool(figures[2]),
            candidates=self._candidates(choice, own) if self.candidates else (),
        )
        self.text = self.text.model_copy(update={"steps": (*steps, step), "ended": ended})

    def _candidates(self, choice: Choice, own: Tensor) -> tuple[Candidate, ...]:
        contrast = own if choice.contrast is None else choice.contrast.softmax(-1)
        rows = torch.stack([own, choice.final, contrast, choice.kept.float(), choice.allowed.isinf().float()])
        top = rows[:3].topk(CANDIDATES)
        ids = top.indices.masked_fill(top.values == 0, choice.token).flatten().tolist()
        ids = list(dict.fromkeys([*ids, choice.token]))
        return tuple(
            Candidate(
                id=token,
                text=token_text(self.family.tokenizer, token),
                original=significant(p),
                contrast=None if choice.contrast is None else significant(other),
                final=significant(q),
                kept=bool(kept),
                banned=bool(banned),
            )
            for token, (p, q, other, kept, banned) in zip(ids, rows[:, ids].T.tolist(), strict=True)
        )

    def go_back(self, fork: Fork) -> None:
        steps = self.text.steps
        struck = "".join(step.text for step in steps[fork.at : fork.until])
        earlier = (one.model_copy(update={"at": min(one.at, fork.at)}) for one in self.text.revisions)
        revision = Revision(at=fork.at, struck=struck, note=fork.note, boxes=fork.boxes)
        self.text = Text(steps=steps[: fork.at], revisions=(*earlier, revision))
