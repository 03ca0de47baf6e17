"""The captions that can be compared. Only those from a trained adapter are called debiased."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Variant:
    title: str
    adapted: bool = False
    blocked: bool = False
    method: str = "plain"
    asks_for_detail: bool = False


VARIANTS = {
    "base": Variant("Base"),
    "blocked": Variant("EOS blocked", blocked=True),
    "debiased": Variant("Debiased", adapted=True),
    "base-vscode": Variant("Base + VSCoDe", method="vscode"),
    "debiased-vscode": Variant("Debiased + VSCoDe", adapted=True, method="vscode"),
    "detail": Variant("Asked for detail", asks_for_detail=True),
}
DEFAULT_VARIANTS = ("base", "blocked", "debiased")
