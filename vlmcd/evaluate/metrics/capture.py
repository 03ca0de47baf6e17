"""CAPTURE (Dong et al., 2024): F1 over the objects, attributes and relations of two scene graphs."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from vlmcd.evaluate.metrics.aloha import Embed
from vlmcd.evaluate.metrics.english import English

Element = tuple[str, ...]  # one phrase, or a relation's subject, predicate and object
Synonyms = Callable[[str], frozenset[str]]


class SceneGraph(NamedTuple):
    objects: Sequence[Element]
    attributes: Sequence[Element]  # once for each object that has it
    relations: Sequence[Element]


WEIGHTS = (5, 5, 2)  # in SceneGraph's order


def facts(parsed: str) -> list[Element]:
    """Reads the parser's output, such as "( dog , is , brown )". A lone fact may be just an object."""
    found = [tuple(" ".join(p.split()) for p in f.split(",")) for f in re.findall(r"\(([^()]*)\)", parsed)]
    found = found or [(parsed.strip("( ").partition(",")[0].strip(),)]  # cut short
    if len(set(found)) == 1 and len(found[0]) != 3:
        return [found[0][:1]]
    return [fact for fact in found if len(fact) == 3]


def scene_graph(text: str, parsed: Iterable[str], english: English, abstract: Collection[str]) -> SceneGraph:
    """Merges the parses of a text's sentences, and drops the things that are not nouns of that text."""
    objects, attributes, relations = set(), set(), set()
    for subject, *rest in (fact for sentence in parsed for fact in facts(sentence)):
        objects.add(subject := english.lemma(subject))
        match rest:
            case ["is", quality]:
                if not quality.isdigit() and " of" not in quality:
                    attributes.add((subject, english.lemma(quality, adjective=True)))
            case [predicate, other]:
                objects.add(other := english.lemma(other))
                relations.add((subject, predicate, other))
    nouns = set(english.nouns(text))
    written = {name for name in objects if nouns.issuperset(name.split(" "))}
    # Sorted, as matching depends on the order.
    return SceneGraph(
        [(name,) for name in sorted(written) if name not in abstract],
        [(quality,) for name, quality in sorted(attributes) if name in written],
        sorted(relation for relation in relations if {relation[0], relation[2]} <= written),
    )


def capture(caption: SceneGraph, reference: SceneGraph, synonyms: Synonyms, embed: Embed) -> float:
    """The weighted mean of the three F1 scores, from 0 to 1."""
    scores = (f1(ours, theirs, synonyms, embed) for ours, theirs in zip(caption, reference, strict=True))
    return sum(weight * score for weight, score in zip(WEIGHTS, scores, strict=True)) / sum(WEIGHTS)


def f1(caption: Sequence[Element], reference: Sequence[Element], synonyms: Synonyms, embed: Embed) -> float:
    """Pairs equal elements, and then synonyms. Each element left over scores its best cosine similarity."""

    def synonymous(one: Element, other: Element) -> bool:
        return all(a in b or b in a or synonyms(a) & synonyms(b) for a, b in zip(one, other, strict=True))

    if not caption or not reference:
        return 0.0
    extra, missing = _unpaired(*_unpaired(caption, reference, tuple.__eq__), synonymous)
    right = found = float(len(caption) - len(extra))
    if extra and missing:
        cosines = embed([" ".join(e) for e in extra]) @ embed([" ".join(e) for e in missing]).T
        right, found = right + cosines.max(axis=1).sum(), found + cosines.max(axis=0).sum()
    precision, recall = right / len(caption), found / len(reference)
    return float(2 * precision * recall / (precision + recall)) if min(precision, recall) > 0 else 0.0


def _unpaired(
    left: Sequence[Element], right: Sequence[Element], alike: Callable[[Element, Element], bool]
) -> tuple[list[Element], list[Element]]:
    """Pairs each left element with the first free right one that is alike, and returns the unpaired."""
    alone = []
    free = list(right)
    for element in left:
        if partner := next((other for other in free if alike(element, other)), None):
            free.remove(partner)
        else:
            alone.append(element)
    return alone, free
