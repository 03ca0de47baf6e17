"""Finds the objects that a text names: for CRG to black out, and for HALC to look at.

Their papers use Grounding DINO. The default here is DETR, which knows COCO's 80 classes only;
VLMCD_DETECTOR names another, with fixed classes or zero-shot.
"""

import os
import threading
from functools import lru_cache
from typing import Any

import torch
import transformers
from cachetools import LRUCache, cached
from PIL import Image

from vlmcd.errors import VlmcdError
from vlmcd.methods.views import digest_of
from vlmcd.models.geometry import at_most_oblong
from vlmcd.models.loading.pretrained import load_auxiliary
from vlmcd.progress import Stopped
from vlmcd.settings import Box
from vlmcd.text.vocabulary import Vocabulary

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
SIZE = {"shortest_edge": 384, "longest_edge": 640}  # a quarter of the pixels that DETR is usually given
CLASS_THRESHOLD = 0.7
ZERO_SHOT_THRESHOLD = 0.3  # as in CRG
LEAST_SCORE = 0.001  # `class_scores` leaves out boxes below this
MOST_BOXES = 100
MOST_OBLONG = 8
MOST_PHRASE_CHARACTERS = 200

# DETR's checkpoints name their ResNet's weights as timm does. Renamed, they fit transformers' own ResNet.
_RESNET_NAMES = {
    r"\.model\.conv1\.": ".model.embedder.embedder.convolution.",
    r"\.model\.bn1\.": ".model.embedder.embedder.normalization.",
    **{rf"\.layer{n + 1}\.": f".encoder.stages.{n}.layers." for n in range(4)},
    **{rf"\.conv{n + 1}\.": f".layer.{n}.convolution." for n in range(3)},
    **{rf"\.bn{n + 1}\.": f".layer.{n}.normalization." for n in range(3)},
    r"\.downsample\.0\.": ".shortcut.convolution.",
    r"\.downsample\.1\.": ".shortcut.normalization.",
}

Detections = tuple[tuple[str, Box], ...]  # labels and boxes, the most confident first


def _is_zero_shot(config: Any) -> bool:
    return type(config) in transformers.MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING


def _how_to_load(config: Any) -> tuple[Any, dict[str, Any]]:
    if _is_zero_shot(config):
        return transformers.AutoModelForZeroShotObjectDetection, {}
    is_detr = config.model_type == "detr" and not config.dilation
    if is_detr and getattr(config.backbone_config, "backbone", "") == "resnet50":
        config.backbone_config = transformers.ResNetConfig(out_features=["stage4"])
        return transformers.AutoModelForObjectDetection, {"key_mapping": _RESNET_NAMES}
    return transformers.AutoModelForObjectDetection, {}


class Detector:
    def __init__(self, name: str) -> None:
        self.model, self.processor = load_auxiliary(name, _how_to_load)
        self.zero_shot = _is_zero_shot(self.model.config)

    @torch.no_grad()
    def detect(self, picture: Image.Image, phrases: tuple[str, ...]) -> Detections:
        # Without target sizes, boxes come back as shares of the picture.
        if self.zero_shot:
            inputs = self.processor(
                images=picture, text=[list(phrases)], return_tensors="pt", truncation=True
            )
            (found,) = self.processor.post_process_grounded_object_detection(
                self.model(**inputs), threshold=ZERO_SHOT_THRESHOLD
            )
            labels = [""] * len(found["boxes"])
        else:
            found, labels = self.classify(picture, CLASS_THRESHOLD)
        boxes = [tuple(round(edge, 3) for edge in box) for box in found["boxes"].clamp(0, 1).tolist()]
        ranked = ((labels[i], boxes[i]) for i in found["scores"].argsort(descending=True).tolist())
        return tuple((label, box) for label, box in ranked if box[0] < box[2] and box[1] < box[3])

    @torch.no_grad()
    def classify(self, picture: Image.Image, threshold: float) -> tuple[dict[str, torch.Tensor], list[str]]:
        """The boxes and scores from a detector with fixed classes, and the label of each."""
        size = SIZE if self.model.config.model_type == "detr" else None
        inputs = self.processor(images=at_most_oblong(picture, MOST_OBLONG), size=size, return_tensors="pt")
        (found,) = self.processor.post_process_object_detection(self.model(**inputs), threshold)
        return found, [self.model.config.id2label[label] for label in found["labels"].tolist()]


def detector_name() -> str:
    return os.environ.get("VLMCD_DETECTOR") or DEFAULT_DETECTOR


@lru_cache(maxsize=1)
def load_detector(name: str) -> Detector:
    try:
        return Detector(name)
    except Stopped:
        raise
    except VlmcdError as error:
        raise VlmcdError(f"The detector did not load ({str(error).rstrip('.')}).") from None


def _detection_key(name: str, picture: Image.Image, phrases: tuple[str, ...]) -> tuple[object, ...]:
    return name, digest_of(picture), phrases


@cached(LRUCache(256), key=_detection_key, lock=threading.Lock())
def detections(name: str, picture: Image.Image, phrases: tuple[str, ...]) -> Detections:
    return load_detector(name).detect(picture, phrases)


def find_boxes(picture: Image.Image, question: str) -> tuple[Box, ...]:
    """The boxes of the objects that the question names, or of all objects if it is empty."""
    name = detector_name()
    vocabulary = Vocabulary.default()
    mentions = vocabulary.mentions(question)
    if name != DEFAULT_DETECTOR and load_detector(name).zero_shot:
        # A zero-shot detector can find words that our vocabulary lacks, if it is given the whole question.
        phrases = [question[m.start : m.end] for m in mentions] or [question[:MOST_PHRASE_CHARACTERS]]
        phrases = phrases if question else list(vocabulary.classes)
        found = detections(name, picture, tuple(dict.fromkeys(p.lower().replace(".", " ") for p in phrases)))
        return tuple(box for _, box in found)[:MOST_BOXES]
    asked = {mention.object for mention in mentions} if question else set(vocabulary.classes)
    found = detections(name, picture, ()) if asked else ()
    return tuple(box for label, box in found if vocabulary.class_of(label) in asked)[:MOST_BOXES]


def class_scores(picture: Image.Image) -> dict[str, list[float]]:
    """For each COCO class that the detector knows, the scores of its boxes from 0 to 1, highest first."""
    detector = load_detector(detector_name())
    vocabulary = Vocabulary.default()
    found, labels = detector.classify(picture, LEAST_SCORE)
    known = filter(None, map(vocabulary.class_of, detector.model.config.id2label.values()))
    scores: dict[str, list[float]] = {name: [] for name in known}
    for score, label in sorted(zip(found["scores"].tolist(), labels, strict=True), reverse=True):
        if name := vocabulary.class_of(label):
            scores[name].append(score)
    return scores
