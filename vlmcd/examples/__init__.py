"""Example pictures and questions, and real runs on them that open without a model."""

from vlmcd.cases.credit import PICTURES
from vlmcd.examples.gallery import Example
from vlmcd.examples.picks import ASK_EXAMPLES, CAPTION_EXAMPLES
from vlmcd.examples.stored import stored_case

__all__ = ["ASK_EXAMPLES", "CAPTION_EXAMPLES", "PICTURES", "Example", "stored_case"]
