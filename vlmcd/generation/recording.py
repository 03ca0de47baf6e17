"""Converts between tokens and text, and records the loop's choices as the steps that a case stores."""

import re
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor
from transformers.convert_slow_tokenizer import bytes_to_unicode

from vlmcd.cases.types import Candidate, Revision, Step, Text
from vlmcd.methods.loop import Choice
from vlmcd.methods.method import Fork
from vlmcd.models.family import ZERO_WIDTH_SPACE, Family

CANDIDATES = 5
INCOMPLETE = "\ufffd"
_BYTES = {letter: byte for byte, letter in bytes_to_unicode().items()}


def significant(value: float) -> float:
    """Rounds to six significant digits, about float32's precision, which keeps files small."""
    return float(f"{value:.6g}")


@lru_cache(maxsize=8192)
def token_text(tokenizer: Any, token: int) -> str:
    """One token's text, for display. Part of a multi-byte character is shown as bytes, such as 0xE7."""
    spelling = tokenizer.convert_ids_to_tokens(token) or f"<{token}>"
    text = tokenizer.decode([token])
    if INCOMPLETE in text and re.fullmatch(r"<0x\w\w>", spelling):
        return f"‹{spelling[1:-1]}›"
    if INCOMPLETE in text and set(spelling) <= _BYTES.keys():
        escaped = bytes(_BYTES[letter] for letter in spelling).decode(errors="surrogateescape")
        return re.sub("[\udc80-\udcff]", lambda byte: f"‹0x{ord(byte[0]) - 0xDC00:X}›", escaped)
    return f" {text}" if spelling.startswith("▁") and not text.startswith(" ") else text or spelling


def tokenize_answer(family: Family, prompt: str, text: str) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """The tokens with which the model would write this text after the prompt, and the text that each adds."""
    tokenizer = family.tokenizer
    before = tokenizer.decode(family.text_tokens(prompt)[-1:])
    spaced = family.as_plain_text(text if before[-1:].isspace() else f" {text}")
    encoded = tokenizer(spaced, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    tokens = encoded["input_ids"]
    ends = [end for _, end in encoded["offset_mapping"][:-1]] + [len(spaced)]
    # The tokens of a multi-token character all have its offsets. Give the character to the last of them.
    ends = [end if end < following else 0 for end, following in pairwise([*ends, len(spaced) + 1])]
    bounds = pairwise(accumulate(ends, max, initial=0))
    pieces = [spaced[start:end].replace(ZERO_WIDTH_SPACE, "") for start, end in bounds]
    doubled = len(tokens) > 1 and not tokenizer.decode(tokens[:1])  # SentencePiece adds a space of its own
    doubled = doubled and tokenizer.convert_ids_to_tokens(tokens[1]).startswith("▁")
    return tuple(tokens[doubled:]), tuple(pieces[doubled:])


class Recorder:
    """Records one text, step by step. Benchmarks turn `candidates` off to save time."""

    def __init__(self, family: Family, candidates: bool, forced: int = 0) -> None:
        self.family = family
        self.candidates = candidates
        self.forced = forced  # how many of the first tokens are the user's opening
        self.text = Text()

    def decode(self, tokens: Any) -> str:
        """The tokens' text, without an incomplete character at its end."""
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        return self.family.tokenizer.decode(list(tokens), **options).rstrip(INCOMPLETE)

    def record(self, choice: Choice) -> None:
        own, allowed = choice.original.softmax(-1), choice.allowed.softmax(-1)
        end = own[self.family.end_tokens].sum()
        moved = (choice.final - allowed).abs().sum() / 2
        changed = choice.final.gather(0, allowed.argmax()[None])[0] < choice.final.max()
        values = torch.stack([end, moved, changed.float()]).tolist()  # one transfer from the GPU, not three
        steps = self.text.steps
        ended = choice.token in self.family.end_tokens
        written = sum(len(step.text) for step in steps)
        step = Step(
            token=choice.token,
            text="" if ended else self.decode([*self.text.tokens, choice.token])[written:],
            view=choice.view,
            end_probability=values[0],
            moved=round(values[1], 6),
            changed=bool(values[2]),
            candidates=self._candidates(choice, own) if self.candidates else (),
            forced=len(steps) < self.forced,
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
        """Strikes out the text from the fork on. Words that were struck there before stay in order."""
        steps = self.text.steps
        until = len(steps) if fork.until is None else fork.until
        newest = Revision(at=until, struck="", note=fork.note, boxes=fork.boxes)
        revisions = [each for each in self.text.revisions if each.at <= fork.at]
        later = [newest, *self.text.revisions[len(revisions) :]]
        start = fork.at
        for each in sorted(later, key=lambda each: each.at):
            before = "".join(step.text for step in steps[start : min(each.at, until)])
            revisions.append(each.model_copy(update={"at": fork.at, "struck": before + each.struck}))
            start = each.at
        self.text = Text(steps=steps[: fork.at], revisions=tuple(revisions))
