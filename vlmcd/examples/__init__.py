"""Example pictures and questions, and real runs on them that open without a model."""

from vlmcd.cases.credit import PICTURES
from vlmcd.examples.gallery import Example
from vlmcd.examples.picks import ASK_EXAMPLES, CAPTION_EXAMPLES
from vlmcd.examples.stored import stored_case

__all__ = [
    "ASK_EXAMPLES",
    "CAPTION_EXAMPLES",
    "PICTURES",
    "Example",
    "ask_examples",
    "caption_examples",
    "stored_case",
]


def ask_examples() -> tuple[Example, ...]:
    """The first one's run is `stored_case("ask")`."""
    return ASK_EXAMPLES


def caption_examples() -> tuple[Example, ...]:
    """The first one's run is `stored_case("caption")`."""
    return CAPTION_EXAMPLES
