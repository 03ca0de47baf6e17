"""What a method may ask of other models."""

from collections.abc import Sequence
from dataclasses import dataclass

from vlmcd.methods.views import Views
from vlmcd.models import detector, matcher
from vlmcd.models.backend import Backend
from vlmcd.settings import Box


@dataclass(frozen=True)
class ModelTools:
    """See `vlmcd.methods.method.Tools`."""

    backend: Backend
    views: Views

    def find(self, text: str) -> tuple[Box, ...]:
        return detector.find_boxes(self.views.picture, text)

    def match(self, texts: Sequence[str]) -> list[float]:
        return matcher.match(self.views.picture, texts)
