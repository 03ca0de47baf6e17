"""One small file for each model family."""

from vlmcd.models.families.blip2 import Blip2FlanT5, Blip2OPT
from vlmcd.models.families.instructblip import InstructBlip
from vlmcd.models.families.llava import Llava
from vlmcd.models.families.paligemma import PaliGemma
from vlmcd.models.families.qwen import QwenVL
from vlmcd.models.families.smolvlm import SmolVLM
from vlmcd.models.family import Family

FAMILIES: tuple[type[Family], ...] = (SmolVLM, Llava, InstructBlip, QwenVL, Blip2OPT, Blip2FlanT5, PaliGemma)
