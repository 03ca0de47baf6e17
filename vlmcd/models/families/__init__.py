"""One small file for each model family."""

from vlmcd.models.families.blip2 import Blip2FlanT5, Blip2OPT
from vlmcd.models.families.gemma3 import Gemma3
from vlmcd.models.families.gemma4 import Gemma4
from vlmcd.models.families.instructblip import InstructBlip
from vlmcd.models.families.internvl import InternVL
from vlmcd.models.families.lfm2 import Lfm2VL
from vlmcd.models.families.llava import Llava
from vlmcd.models.families.llava_next import LlavaNext, LlavaOneVision
from vlmcd.models.families.paligemma import PaliGemma
from vlmcd.models.families.qwen import QwenVL
from vlmcd.models.families.qwen3 import Qwen3VL
from vlmcd.models.families.qwen3_5 import Qwen35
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
    Qwen35,
    InternVL,
    Gemma3,
    Gemma4,
    Lfm2VL,
    Blip2OPT,
    Blip2FlanT5,
    PaliGemma,
)

# Close relatives of those, by `model_type`: each one's name, and why vlmcd cannot run it.
EXPERTS = "its experts are not linear layers, which our memory estimate and quantisation rely on"
UNSUPPORTED = {
    "qwen3_vl_moe": ("Qwen3-VL with a mixture of experts", EXPERTS),
    "qwen3_5_moe": ("Qwen3.5 with a mixture of experts", EXPERTS),
    "gemma3n": (
        "Gemma 3n",
        "its layers carry several hidden states for each token, and our streams carry one",
    ),
    "gemma4_unified": ("Gemma 4 Unified", "it has no vision encoder, whose features our views are built on"),
}
