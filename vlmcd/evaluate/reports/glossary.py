"""What a report's scores and methods mean, for a reader who meets them for the first time."""

from vlmcd.evaluate.runs.arms import Arm


def method_meaning(arm: Arm) -> str:
    if not (variant := arm.variant) or not arm.about.is_plain:
        return arm.about.summary
    if variant.blocked:
        return (
            "No training: the end-of-text token (EOS) is forbidden until the debiased captions' usual length."
        )
    if variant.adapted:
        return "With a small adapter, trained on unlabelled photos to put off the end-of-text token (EOS)."
    return (
        "The model as it comes, asked to describe in detail."
        if variant.asks_for_detail
        else arm.about.summary
    )
