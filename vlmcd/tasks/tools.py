"""What a method may ask of its own model and of others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vlmcd.explain.checking import Checker
from vlmcd.explain.maps import answer_map
from vlmcd.methods.views import Views
from vlmcd.models.helpers import detector, matcher
from vlmcd.models.running.backend import Backend
from vlmcd.settings import Box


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
