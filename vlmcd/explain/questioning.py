"""Asks a model many yes-or-no questions about one picture, without writing any answer out."""

from collections.abc import Sequence

from PIL import Image

from vlmcd import progress
from vlmcd.methods.views import Views
from vlmcd.methods.yes_no import YesNo
from vlmcd.models.running.backend import Backend, Source
from vlmcd.settings import Box, Settings


class Questioner:
    """It asks the plain model, with no method or adapter, and remembers every answer."""

    def __init__(self, backend: Backend, picture: Image.Image, tiling: bool = False) -> None:
        self.backend = backend
        self.views = Views(picture, Settings(tiling=tiling))
        self._answers = YesNo.of(backend.family.tokenizer)
        self._odds: dict[Source, float] = {}

    @property
    def asked(self) -> int:
        """How many different questions it has asked."""
        return len({source.prompt for source in self._odds})

    def ask(self, questions: Sequence[str], crop: Box | None = None, status: str = "") -> list[float]:
        """The log-odds of yes for each question, about the whole picture or about an enlarged crop."""
        view = self.views.part(crop) if crop else self.views["original"]
        sources = [Source(view, question) for question in questions]
        progress.report(status)
        for batch in self.backend.next_logits([source for source in sources if source not in self._odds]):
            self._odds |= {source: float(self._answers.log_odds(logits)) for source, logits in batch.items()}
            progress.report(status)
        return [self._odds[source] for source in sources]
