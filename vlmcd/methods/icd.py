"""ICD (Wang et al., 2024). Each model family puts the instruction where its authors' code does."""

from vlmcd.methods.method import PRIOR, Contrast, Method
from vlmcd.methods.rules import LOGIT

DISTURBANCE = "You are a confused objects detector to provide a fuzzy overview or impression of the image."

ICD = Method(
    "ICD",
    lambda scene: [Contrast("confused", scene.views["original"], system=DISTURBANCE)],
    LOGIT,
    summary="Subtracts what the model says when it is told to be confused.",
    group=PRIOR,
    cause="The model also answered after being told to be confused",
)
