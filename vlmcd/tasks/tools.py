"""What a method may ask of its own model and of others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vlmcd.methods.views import Views
from vlmcd.models import detector, matcher
from vlmcd.models.backend import Backend
from vlmcd.settings import Box
from vlmcd.tasks.check import Checker
from vlmcd.tasks.look import answer_map


@dataclass(frozen=True)
class ModelTools:
    """See `vlmcd.methods.method.Tools`."""

    backend: Backend
    views: Views
    prompt: str

    def find(self, text: str) -> tuple[Box, ...]:
        return detector.find_boxes(self.views.picture, text)

    def match(self, texts: Sequence[str]) -> list[float]:
        return matcher.match(self.views.picture, texts)

    def look(self) -> np.ndarray:
        return answer_map(self.backend, self.views, self.prompt)

    @cached_property
    def _checker(self) -> Checker:
        return Checker(self.backend, self.views.picture)

    def support(self, text: str) -> list[float]:
        return [claim.support for claim in self._checker.claims(text)]
