"""One small file for each model family."""

from vlmcd.models.families.blip2 import Blip2FlanT5, Blip2OPT
from vlmcd.models.families.gemma3 import Gemma3
from vlmcd.models.families.instructblip import InstructBlip
from vlmcd.models.families.internvl import InternVL
from vlmcd.models.families.llava import Llava
from vlmcd.models.families.llava_next import LlavaNext, LlavaOneVision
from vlmcd.models.families.paligemma import PaliGemma
from vlmcd.models.families.qwen import QwenVL
from vlmcd.models.families.qwen3 import Qwen3VL
from vlmcd.models.families.smolvlm import SmolVLM
from vlmcd.models.family import Family

FAMILIES: tuple[type[Family], ...] = (
    SmolVLM,
    Llava,
    LlavaNext,
    LlavaOneVision,
    InstructBlip,
    QwenVL,
    Qwen3VL,
    InternVL,
    Gemma3,
    Blip2OPT,
    Blip2FlanT5,
    PaliGemma,
)
