"""Which cases belong side by side."""

from collections.abc import Sequence

from vlmcd.cases.document import AnyCase
from vlmcd.methods.views import digest_of


def grouped(cases: Sequence[AnyCase]) -> list[list[AnyCase]]:
    """The answers to one question on one picture, or the captions of one picture."""
    groups: dict[object, list[AnyCase]] = {}
    for case in cases:
        groups.setdefault((case.kind, case.subject, digest_of(case.image)), []).append(case)
    return list(groups.values())
