"""Whether an English text says that a thing it names is not there."""

import re

REACH = 160  # characters on either side, so that the time for a text grows only with its length

# A denial ends at these: in "no people on the beach", the beach is there.
_ENDS_A_DENIAL = (
    "a|an|the|his|her|its|their|my|your|this|that|these|those|some|and|or|nor|but|only|just|except|besides"
    "|than|although|though|yet|while|because|so|as|if|when|where|which|who|is|are|was|were|has|have|in|on|at"
    "|by|with|near|next|beside|behind|under|over|above|below|around|inside|outside|from|to|for|of|into|onto"
    "|along|across|between|among|through|against|atop|far"
)
_WORD = rf"(?!(?:{_ENDS_A_DENIAL})\b)[\w'’-]+\s+"
_DETERMINER = r"(?:(?:an?|any)\s+)?"
_COUNT = r"(?:an?|one|two|three|four|five|several|many|\d+)"
_NO_TRACE = r"(?:(?:\w+\s+)?(?:signs?|traces?|evidence|indications?|presence|kinds?|types?)\s+of\s+)?"
# The words of a noun phrase. An -ing word after the first starts something else: "no hat riding horses".
_PHRASE = rf"{_DETERMINER}(?:{_WORD}(?:(?!\w{{3,}}ing\b){_WORD}){{0,3}})?"
_NEGATOR = (
    r"(?<!\ba )(?<!\bthe )\bno(?!\s+(?:longer|doubt|more\s+than|fewer|less)\b)"  # but "a no parking sign"
    r"|\b(?:without|neither|nor|zero|lacks?|lacking|(?:absence|lack|devoid|free|instead)\s+of|rather\s+than)"
    r"|(?:\b(?:not|never|cannot)|n['’]t)(?:\s+(?:seem|appear)\s+to)?(?:\s+(?:have|has|any\s+more))?"
    rf"(?:\s+(?!(?:{_ENDS_A_DENIAL})\b)\w+){{0,2}}"
)
_BEFORE = re.compile(
    rf"(?:{_NEGATOR})\s+{_DETERMINER}{_NO_TRACE}"
    rf"(?:{_PHRASE}[\w'’-]+(?P<joint>,?\s+n?or|,?\s+and(?!\s+{_COUNT}\b)|,)\s+)*{_PHRASE}$",
    re.IGNORECASE,
)
_LIST_GOES_ON = re.compile(r"(?:,(?:\s+[\w'’-]+){1,3})*,?\s+(?:n?or|and)\b", re.IGNORECASE)
_AFTER = re.compile(
    r"-free\b|\s+(?:(?:is|are|was|were)\s+(?:absent|nowhere|missing(?!\s+(?:an?|its|his|her|their|one)\b))"
    r"|(?:(?:is|are|was|were)(?:\s+not|n['’]t)|(?:cannot|can['’]t)\s+be)\s+"
    r"(?:visible|present|shown|seen|there|pictured|depicted|in\s+(?:the|this)\s+(?:image|picture|photo)))\b",
    re.IGNORECASE,
)


def is_denied(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` is denied, as in "no people", "without a hat" or "the dog is not visible"."""
    if _AFTER.match(text, end, end + REACH):
        return True
    denial = _BEFORE.search(text, max(0, start - REACH), start)
    if denial and denial["joint"] == ",":  # "with no people, cars fill the street" is no list
        return bool(_LIST_GOES_ON.match(text, end, end + REACH))
    return bool(denial)
