"""The models that the page lists. Their sizes are here so that it can say what fits with no download."""

from dataclasses import dataclass

from vlmcd.models.memory import Size
from vlmcd.settings import DEFAULT_MODEL


@dataclass(frozen=True)
class CatalogueModel:
    id: str
    title: str
    note: str
    size: Size  # loading measures it again, from the model's own config.json


PALIGEMMA = Size(2_923_000_000, 1_982_000_000, 9_216, 256, 819_200)

CATALOGUE = (
    CatalogueModel(
        DEFAULT_MODEL,
        "SmolVLM 256M",
        "Quick on any laptop.",
        Size(256_484_928, 106_168_320, 11_520, 64, 823_296),
    ),
    CatalogueModel(
        "HuggingFaceTB/SmolVLM-500M-Instruct",
        "SmolVLM 500M",
        "The same encoder, with a larger language model.",
        Size(507_482_304, 314_572_800, 20_480, 64, 847_872),
    ),
    CatalogueModel(
        "HuggingFaceTB/SmolVLM-Instruct",
        "SmolVLM 2.2B",
        "For a small GPU.",
        Size(2_247_000_000, 1_611_000_000, 98_304, 81, 1_005_696),
    ),
    CatalogueModel(
        "HuggingFaceTB/SmolVLM2-256M-Video-Instruct",
        "SmolVLM2 256M",
        "SmolVLM's successor, as quick.",
        Size(256_484_928, 106_168_320, 11_520, 64, 823_296),
    ),
    CatalogueModel(
        "HuggingFaceTB/SmolVLM2-2.2B-Instruct",
        "SmolVLM2 2.2B",
        "For a small GPU.",
        Size(2_247_000_000, 1_611_000_000, 98_304, 81, 1_005_696),
    ),
    CatalogueModel(
        "llava-hf/llava-1.5-7b-hf",
        "LLaVA-1.5 7B",
        "In the VSCoDe paper.",
        Size(7_063_000_000, 6_476_000_000, 262_144, 576, 2_949_120),
    ),
    CatalogueModel(
        "llava-hf/llava-1.5-13b-hf",
        "LLaVA-1.5 13B",
        "In the VSCoDe paper.",
        Size(13_351_000_000, 12_688_000_000, 409_600, 576, 3_538_944),
    ),
    CatalogueModel(
        "llava-hf/llava-v1.6-mistral-7b-hf",
        "LLaVA-NeXT Mistral 7B",
        "Sees the picture in tiles.",
        Size(7_567_000_000, 6_979_000_000, 65_536, 2_933, 14_962_688),
    ),
    CatalogueModel(
        "llava-hf/llava-onevision-qwen2-7b-ov-hf",
        "LLaVA-OneVision 7B",
        "Sees the picture in up to 36 tiles.",
        Size(8_031_000_000, 6_525_000_000, 28_672, 7_375, 34_830_080),
    ),
    CatalogueModel(
        "Salesforce/instructblip-vicuna-7b",
        "InstructBLIP Vicuna 7B",
        "In the VSCoDe paper.",
        Size(7_914_000_000, 6_476_000_000, 262_144, 32, 491_520),
    ),
    CatalogueModel(
        "Qwen/Qwen2-VL-7B-Instruct",
        "Qwen2-VL 7B",
        "A successor of the VSCoDe paper's Qwen-VL.",
        Size(8_291_000_000, 6_525_000_000, 28_672, 1_024, 18_350_080),
    ),
    CatalogueModel(
        "Qwen/Qwen2.5-VL-3B-Instruct",
        "Qwen2.5-VL 3B",
        "A successor of the VSCoDe paper's Qwen-VL.",
        Size(3_755_000_000, 2_775_000_000, 18_432, 1024, 7_340_032),
    ),
    CatalogueModel(
        "Qwen/Qwen2.5-VL-7B-Instruct",
        "Qwen2.5-VL 7B",
        "A successor of the VSCoDe paper's Qwen-VL.",
        Size(8_292_000_000, 6_525_000_000, 28_672, 1024, 8_912_896),
    ),
    CatalogueModel(
        "Qwen/Qwen3-VL-4B-Instruct",
        "Qwen3-VL 4B",
        "Feeds the picture into several layers.",
        Size(4_438_000_000, 3_633_000_000, 73_728, 1_024, 19_398_656),
    ),
    CatalogueModel(
        "OpenGVLab/InternVL3-2B-hf",
        "InternVL3 2B",
        "For a small GPU.",
        Size(2_089_000_000, 1_310_000_000, 14_336, 256, 1_441_792),
    ),
    CatalogueModel(
        "google/gemma-3-4b-it",
        "Gemma 3 4B",
        "Gated: accept its licence first.",
        Size(4_300_000_000, 3_209_000_000, 69_632, 256, 5_373_952),
    ),
    CatalogueModel(
        "Salesforce/blip2-opt-2.7b-coco",
        "BLIP-2 OPT 2.7B",
        "A COCO captioner, for EOS debiasing.",
        Size(3_745_000_000, 2_517_000_000, 163_840, 32, 1_033_728),
    ),
    CatalogueModel(
        "Salesforce/blip2-flan-t5-xl-coco",
        "BLIP-2 FlanT5 XL",
        "A COCO captioner, for EOS debiasing.",
        Size(3_943_000_000, 2_215_000_000, 98_304, 32, 1_017_344),
    ),
    CatalogueModel(
        "google/paligemma-3b-ft-cococap-224",
        "PaliGemma 3B COCO",
        "A COCO captioner. Gated: accept its licence first.",
        PALIGEMMA,
    ),
    CatalogueModel(
        "google/paligemma-3b-mix-224",
        "PaliGemma 3B mix",
        "Answers and captions. Gated: accept its licence first.",
        PALIGEMMA,
    ),
)
