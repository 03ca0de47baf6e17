"""Which cases belong side by side."""

from collections.abc import Sequence

from vlmcd.cases.document import AnyCase
from vlmcd.grouping import grouped
from vlmcd.methods.views import digest_of


def side_by_side(cases: Sequence[AnyCase]) -> list[list[AnyCase]]:
    """Groups the answers to one question on one picture, and the captions of one picture."""
    return list(grouped(cases, lambda case: (case.kind, case.subject, digest_of(case.image))).values())
