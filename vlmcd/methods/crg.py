"""CRG (Wan et al., 2024): contrast with the picture in which the objects asked about are blacked out."""

from vlmcd.methods.method import ALTERED, Contrast, LeftAlone, Method, Scene
from vlmcd.methods.rules import LOGIT


def masked(scene: Scene) -> list[Contrast]:
    boxes = scene.settings.boxes or scene.tools.find(scene.question)
    if not boxes:
        raise LeftAlone(
            "CRG found nothing to mask, so its text is the plain one: give it a box to black out."
        )
    return [Contrast("masked", scene.views.without(boxes))]


CRG = Method(
    "CRG",
    masked,
    LOGIT,
    cutoff=False,
    reads=("boxes",),
    detects=True,
    summary="Subtracts the picture with the objects in the question blacked out.",
    group=ALTERED,
    cause="The model also saw the picture with objects blacked out",
    caveat="Its default detector was trained on COCO, so on COCO's photos it brings in knowledge that other "
    "methods lack.",
)
