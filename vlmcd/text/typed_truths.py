"""The ways in which people type a true answer of yes or no, such as "y", "TRUE" or "1"."""

import re

SHORT_YES_NO = {"y": "yes", "n": "no", "t": "yes", "f": "no", "1": "yes", "0": "no"}
# Excel writes TRUE and FALSE in its own language.
_YES_NO = dict.fromkeys(("yes", "true", "wahr", "vrai", "verdadero", "verdadeiro", "vero"), "yes")
_YES_NO |= dict.fromkeys(("no", "false", "falsch", "faux", "falso"), "no")
_CLAUSE = r"(?:^|[.,:;?\n]\s*)\W*"
_ASKS_YES_NO = re.compile(
    rf"{_CLAUSE}(?:is|are|was|were|do|does|did|can|could|has|have|had|will|would|should)\b"
    r"|yes(?: or |/)no|true(?: or |/)false",
    re.IGNORECASE,
)
_ASKS_OTHER = re.compile(
    rf"{_CLAUSE}(?:what|which|who|where|when|why|how|count|number)\b|\bhow (?:many|much)\b"
    r"|\b[01YNTF] or \w\b|\b\w or [01YNTF]\b",
    re.IGNORECASE,
)


def bare_truth(truth: str) -> str:
    """Lower case, and without the ".0" that spreadsheets add to a whole number."""
    return re.sub(r"[.,]0*$", "", truth.strip().lower())


def typed_yes_no(truth: str) -> str | None:
    return (_YES_NO | SHORT_YES_NO).get(bare_truth(truth))


def asks_yes_no(question: str) -> bool | None:
    """Returns None if the question's wording does not show what kind of answer it wants."""
    if _ASKS_OTHER.search(question):
        return False
    return True if _ASKS_YES_NO.search(question) else None


def spelled_out_truth(truth: str, question: str) -> str:
    """Turns "y" into "yes". A letter or digit stays as it is if the question may ask for one."""
    short = bare_truth(truth)
    closed = asks_yes_no(question)
    if short in SHORT_YES_NO and (closed is False or (closed is None and short.isdecimal())):
        return truth
    return typed_yes_no(truth) or truth
