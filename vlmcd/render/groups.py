"""Which cases belong side by side."""

from collections.abc import Sequence

from vlmcd.cases.document import AnyCase


def grouped(cases: Sequence[AnyCase]) -> list[list[AnyCase]]:
    """The answers to one question on one picture, or the captions of one picture."""
    groups: list[list[AnyCase]] = []
    for case in cases:
        if group := next((group for group in groups if _belong_together(group[0], case)), None):
            group.append(case)
        else:
            groups.append([case])
    return groups


def _belong_together(first: AnyCase, second: AnyCase) -> bool:
    if first.kind != second.kind or first.subject != second.subject:
        return False
    return first.image.size == second.image.size and first.image.tobytes() == second.image.tobytes()
