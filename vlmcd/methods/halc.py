"""HALC (Chen et al., 2024): at each object word, look at that object and predict the word again."""

from collections.abc import Generator
from itertools import combinations

from vlmcd.methods.distances import jensen_shannon
from vlmcd.methods.method import CLOSER, Draft, Fork, Method, Scene
from vlmcd.methods.tensor import Tensor
from vlmcd.settings import Box
from vlmcd.text.vocabulary import Mention, Vocabulary

GROWTH = 0.6
PAIRS = 2
WEIGHT = 0.05
MOST_BOXES = 3  # with more, it is unclear which one the word means
UNDETECTED = (0.3, 0.3, 0.6, 0.6)


def grown(box: Box, share: float) -> Box:
    left, top, right, bottom = box
    x, y = (right - left) * share / 2, (bottom - top) * share / 2
    return max(0, left - x), max(0, top - y), min(1, right + x), min(1, bottom + y)


def fields_of_view(boxes: tuple[Box, ...]) -> tuple[Box, ...]:
    """Four crops of growing size around the smallest box."""
    box = min(boxes, key=lambda b: (b[2] - b[0]) * (b[3] - b[1]), default=UNDETECTED)
    return grown(box, -GROWTH), box, grown(box, GROWTH), grown(grown(box, GROWTH), GROWTH)


def contrasted(logits: Tensor) -> list[Tensor]:
    """Of the crops' logits [crops, vocabulary], contrasts the pairs that differ most, in both directions."""
    p = logits.softmax(-1)
    pairs = sorted(combinations(range(len(p)), 2), key=lambda ij: -float(jensen_shannon(p[ij[0]], p[ij[1]])))
    return [
        logits[a] - WEIGHT * logits[b].clamp(min=-1e30) for i, j in pairs[:PAIRS] for a, b in ((j, i), (i, j))
    ]


def second_look(scene: Scene, draft: Draft, word: Mention) -> Fork | None:
    """Predicts the word again from crops, and keeps the candidate that best matches the picture."""
    said = draft.text[word.start : word.end]
    at = draft.place_of(word.start)
    if len(boxes := scene.tools.find(said)) > MOST_BOXES:
        return None
    fields = fields_of_view(boxes)
    candidates: dict[int, Tensor] = {}
    for logits in contrasted(draft.predict([scene.views.part(box) for box in fields], at)):
        candidates.setdefault(int(logits.argmax()), logits)
    texts = [
        draft.text[: word.end] if token == draft.tokens[at] else draft.decode([*draft.tokens[:at], token])
        for token in candidates
    ]
    scores = scene.tools.match(texts) if len(texts) > 1 else [0.0]
    best = list(candidates)[scores.index(max(scores))]
    if best == draft.tokens[at]:
        return None
    return Fork(at, f"A closer look at “{said}” gave another word.", candidates[best], boxes=fields)


def revise(scene: Scene, draft: Draft) -> Generator[Fork, Draft, None]:
    settled = draft.forced - 1  # the token position of the last word that was checked
    while words := [
        m for m in Vocabulary.default().mentions(draft.text) if draft.place_of(m.start) > settled
    ]:
        settled = draft.place_of(words[0].start)
        if fork := second_look(scene, draft, words[0]):
            draft = yield fork


HALC = Method(
    "HALC",
    cutoff=False,
    revise=revise,
    detects=True,
    summary="Predicts each object word again from crops around that object.",
    group=CLOSER,
    caveat="It changes object words only, so it leaves a yes or a no alone.",
)
