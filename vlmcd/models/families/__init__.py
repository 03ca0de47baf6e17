"""One small file for each model family."""

from vlmcd.models.families.smolvlm import SmolVLM
from vlmcd.models.family import Family

FAMILIES: tuple[type[Family], ...] = (SmolVLM,)
