"""A text together with what it was written from, whether the model wrote it or a user typed it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from vlmcd.cases.explanations import Word
from vlmcd.explain.attribution import log_probabilities
from vlmcd.methods.views import Views
from vlmcd.models.family import ZERO_WIDTH_SPACE, Family, Message
from vlmcd.models.running.backend import Backend, Source
from vlmcd.tasks.recording import significant
from vlmcd.text.words import token_ranges, word_spans


def spell(family: Family, prompt: str, text: str) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """The tokens with which the model would write this text after the prompt, and what each adds to it."""
    tokenizer = family.tokenizer
    before = tokenizer.decode(family.token_ids(Message(family.as_plain_text(prompt), has_picture=False))[-1:])
    spaced = family.as_plain_text(text if before[-1:].isspace() else f" {text}")
    encoded = tokenizer(spaced, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    tokens, ends = encoded["input_ids"], [end for _, end in encoded["offset_mapping"]]
    # Each token of a character that takes several claims all of it. Only the last one completes it.
    ends = [
        end if end < following else 0
        for end, following in pairwise([*ends[:-1], len(spaced), len(spaced) + 1])
    ]
    pieces = [
        spaced[a:b].replace(ZERO_WIDTH_SPACE, "") for a, b in pairwise(accumulate(ends, max, initial=0))
    ]
    doubled = len(tokens) > 1 and not tokenizer.decode(tokens[:1])  # SentencePiece adds a space of its own
    doubled = doubled and tokenizer.convert_ids_to_tokens(tokens[1]).startswith("▁")
    return tuple(tokens[doubled:]), tuple(pieces[doubled:])


@dataclass(frozen=True)
class Passage:
    views: Views
    source: Source
    tokens: Sequence[int]
    pieces: Sequence[str]  # what each token adds to the text

    @classmethod
    def typed(cls, family: Family, views: Views, source: Source, text: str) -> "Passage":
        return cls(views, source, *spell(family, source.prompt, text))

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def tokens_of(self, span: tuple[int, int]) -> range:
        return token_ranges(self.pieces, [span])[0]

    def probabilities(
        self, backend: Backend, source: Source, spans: Sequence[tuple[int, int]]
    ) -> list[float]:
        """Of each span, after the text before it, if the model were given this source."""
        ranges = token_ranges(self.pieces, spans)
        if not ranges:
            return []
        logs = log_probabilities(backend, source, self.tokens[: max(tokens.stop for tokens in ranges)])
        return [significant(float(logs[list(tokens)].sum().exp())) for tokens in ranges]


def scored_words(backend: Backend, passage: Passage) -> tuple[Word, ...]:
    """Each word's probability with the picture, and with no picture at all."""
    text, source = passage.text, passage.source
    spans = word_spans(text)
    seen, blind = (
        passage.probabilities(backend, one, spans) for one in (source, Source(None, source.prompt))
    )
    return tuple(
        Word(text=text[start:end], start=start, end=end, with_picture=p, without_picture=q)
        for (start, end), p, q in zip(spans, seen, blind, strict=True)
    )
