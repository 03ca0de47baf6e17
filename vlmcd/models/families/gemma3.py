"""Gemma 3. A picture's tokens attend to each other both ways, and most layers see only a sliding window."""

from typing import Any

from vlmcd.models.family import Family, Layout


class Gemma3(Family):
    name = "Gemma 3"
    model_types = ("gemma3",)
    system_place = "at the start of the user's turn, before the picture"
    turn_end = "<end_of_turn>"

    @classmethod
    def view_tokens(cls, config: Any) -> int:
        return config.mm_tokens_per_image

    def placeholders(self, layout: Layout) -> str:
        return self.processor.full_image_sequence

    def two_way(self, picture: tuple[int, int], length: int) -> tuple[int, int]:
        return picture
