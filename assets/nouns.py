"""Writes vlmcd/text/nouns.txt from WordNet 3.0: `python assets/nouns.py /usr/share/wordnet`."""

import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

OUT = Path(__file__).parents[1] / "vlmcd" / "text" / "nouns.txt"
HEADER = """\
# Concrete nouns, made by assets/nouns.py. "=" gives the singular of an irregular plural.
# Taken from WordNet, under this licence:
"""
# WordNet's files for animals, artifacts, the body, food, natural objects, people, plants and substances.
CONCRETE = {5, 6, 8, 13, 17, 18, 20, 27}
MADE_OR_EATEN = {6, 13}  # only these bring their two-word names, which keeps the list short
PARTS_OF_SPEECH = {"2": "verb", "3": "adjective", "4": "adjective", "5": "adjective"}

# Where the usual sense in a caption is not the usual one in WordNet's texts.
ADDED = """animal book chain court crowd field fire food forest logo menu newspaper orange painting park
    people=person puddle racket sign smoke sunset wave yard moon rainbow cloud flag net stick post
    coin swing pedestrian remote t-shirt"""
LEFT_OUT = """addition air back backdrop background body bustle centerpiece closer closeup colors come cozy
    creation cut decker down essence facility feature fellow figure foreground frame gather ground have home
    access facing batting system vintage
    image internet item keep layer link lush main match material mix natural object opening opponent overall
    photo photograph picture piece portrait primary quarters rear section setup shot side snapshot structure
    stuff surface thing total upper viewer way well work world brown gray grey pink purple silver tan violet
    light lighting skin grid strip"""


def rows(path: Path) -> list[list[str]]:
    return [line.split() for line in path.read_text().splitlines() if not line.startswith(" ")]


def counted_uses(wordnet: Path) -> dict[str, Counter[str]]:
    """How each word is used in WordNet's tagged texts."""
    uses: dict[str, Counter[str]] = defaultdict(Counter)
    for key, _, count in rows(wordnet / "cntlist.rev"):
        word, _, code = key.partition("%")
        noun = "concrete" if int(code[2:4]) in CONCRETE else "abstract"
        uses[word][PARTS_OF_SPEECH.get(code[0], noun)] += int(count)
    return uses


def main(wordnet: Path) -> None:
    senses, uses = {row[0]: row for row in rows(wordnet / "data.noun")}, counted_uses(wordnet)
    verbs, adjectives = ({row[0] for row in rows(wordnet / f"index.{part}")} for part in ("verb", "adj"))
    nouns = []
    for word, _, count, *rest in rows(wordnet / "index.noun"):
        kinds = [int(senses[at][1]) for at in rest[-int(count) :] if word in senses[at][4:]]  # no names
        concrete, used = [kind in CONCRETE for kind in kinds], uses[word]
        if not re.fullmatch(r"[a-z]{3,}([_-][a-z]{3,})?", word) or not any(concrete):
            continue
        if used["concrete"] + used["abstract"] < 3:
            is_concrete = concrete[0] or 2 * sum(concrete) >= len(concrete)
        else:
            is_concrete = 2 * used["concrete"] >= used["abstract"]
        is_adjective = used["adjective"] + (word in adjectives and not used["concrete"]) > used["concrete"]
        is_participle = word.endswith("ing") and not used["concrete"] and {word[:-3], f"{word[:-3]}e"} & verbs
        is_rare_name = "_" in word and kinds[0] not in MADE_OR_EATEN
        if is_concrete and not (is_adjective or is_participle or is_rare_name or word in LEFT_OUT.split()):
            nouns.append(word)
    plurals = [f"{many}={one}" for many, one, *_ in rows(wordnet / "noun.exc") if one in nouns]
    notice = [line for line in (wordnet / "data.noun").read_text().splitlines() if line.startswith(" ")]
    licence = "".join(f"#{line.strip().lstrip('0123456789')}\n" for line in notice)
    lines = [*nouns, *plurals, *ADDED.split()]
    OUT.write_text(HEADER + licence + "\n".join(lines).replace("_", " ") + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
