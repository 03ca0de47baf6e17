"""A tokenized text with its picture and prompt. The model may have written it, or a user typed it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from vlmcd.cases.explanations import Word
from vlmcd.cases.types import Text
from vlmcd.explain.scoring import log_probabilities
from vlmcd.generation.recording import significant, tokenize_answer
from vlmcd.methods.views import Views
from vlmcd.models.family import Family
from vlmcd.models.running.backend import Backend, Source
from vlmcd.text.words import token_ranges, word_spans


@dataclass(frozen=True)
class Passage:
    views: Views
    source: Source
    tokens: Sequence[int]
    pieces: Sequence[str]  # what each token adds to the text

    @classmethod
    def typed(cls, family: Family, views: Views, source: Source, text: str) -> "Passage":
        return cls(views, source, *tokenize_answer(family, source.prompt, text))

    @classmethod
    def recorded(cls, views: Views, source: Source, text: Text) -> "Passage":
        return cls(views, source, text.tokens, [step.text for step in text.steps])

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def tokens_of(self, span: tuple[int, int]) -> range:
        return token_ranges(self.pieces, [span])[0]

    def source_before(self, token: int) -> Source:
        """The source that has written the text up to this token's place."""
        return replace(self.source, opening=tuple(self.tokens[:token]))

    def probabilities(
        self, backend: Backend, source: Source, spans: Sequence[tuple[int, int]]
    ) -> list[float]:
        """The probability of each span, given this source and the text before the span."""
        ranges = token_ranges(self.pieces, spans)
        if not ranges:
            return []
        logs = log_probabilities(backend, source, self.tokens[: max(tokens.stop for tokens in ranges)])
        return [significant(float(logs[list(tokens)].sum().exp())) for tokens in ranges]


def scored_words(backend: Backend, passage: Passage) -> tuple[Word, ...]:
    """Each word's probability with the picture, and with no picture at all."""
    text = passage.text
    spans = word_spans(text)
    seen = passage.probabilities(backend, passage.source, spans)
    blind = passage.probabilities(backend, replace(passage.source, view=None, adapter=None), spans)
    return tuple(
        Word(text=text[start:end], start=start, end=end, with_picture=p, without_picture=q)
        for (start, end), p, q in zip(spans, seen, blind, strict=True)
    )
