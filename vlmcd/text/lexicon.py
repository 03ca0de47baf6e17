"""WordNet's concrete nouns, which are those that can be seen in a picture, with their singular and plural."""

import functools
import re
from pathlib import Path

ALWAYS_PLURAL = (
    "clothes",
    "fries",
    "glasses",
    "goggles",
    "jeans",
    "pants",
    "scissors",
    "shorts",
    "sunglasses",
)
_PLURAL_ENDINGS = (("ies$", "y"), ("s$", ""), ("(?<=[sxzho])es$", ""), ("men$", "man"))
IRREGULAR_PLURALS = {
    "man": "men", "person": "people", "child": "children", "mouse": "mice", "goose": "geese", "foot": "feet",
    "knife": "knives", "calf": "calves", "thief": "thieves", "leaf": "leaves", "shelf": "shelves",
    "ox": "oxen", "tooth": "teeth", "sheep": "sheep", "fish": "fish", "deer": "deer",
}  # fmt: skip


@functools.cache
def _singulars() -> dict[str, str]:
    """Maps each noun to itself, and each irregular plural to its singular."""
    lines = [
        line for line in Path(__file__).with_name("nouns.txt").read_text().splitlines() if line[0] != "#"
    ]
    nouns = {line: line for line in lines if "=" not in line}
    return nouns | dict(line.split("=") for line in lines if "=" in line)


def singular(noun: str) -> str | None:
    """Returns None if `noun`, in lower case, is not a concrete noun."""
    if noun in ALWAYS_PLURAL:
        return noun
    known = _singulars()
    if noun.endswith("ss") or known.get(noun, noun) != noun:
        return known.get(noun)
    regular = [re.sub(many, one, noun) for many, one in _PLURAL_ENDINGS if re.search(many, noun)]
    return next((form for form in (*regular, noun) if known.get(form) == form), None)


def plural(name: str) -> str:
    first, space, last = name.rpartition(" ")
    if last in ALWAYS_PLURAL or last in IRREGULAR_PLURALS:
        return first + space + IRREGULAR_PLURALS.get(last, last)
    if last.endswith("man") and last != "human":
        return name.removesuffix("man") + "men"
    if re.search("[^aeiou]y$", last):
        return name[:-1] + "ies"
    return name + ("es" if last.endswith(("s", "x", "ch", "sh", "ato")) else "s")
