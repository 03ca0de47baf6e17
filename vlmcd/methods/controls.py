"""The two controls that every method is compared with."""

from vlmcd.methods.method import CONTROLS, Method

PLAIN = Method(
    "Plain",
    cutoff=False,
    summary="The model as it comes, with no method.",
    group=CONTROLS,
)
CUTOFF = Method(
    "Cutoff only",
    summary="Drops unlikely words as the other methods do, but subtracts nothing.",
    group=CONTROLS,
)
