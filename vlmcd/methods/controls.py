"""The two controls that every method is compared with."""

from vlmcd.methods.method import Method

PLAIN = Method("Plain", cutoff=False, summary="The model as it comes.")
CUTOFF = Method(
    "Cutoff only",
    summary="A control: it drops unlikely tokens as the contrastive methods do, with no contrast.",
)
