"""The checked caption, this project's own: go back to each doubtful claim, and write something else."""

import re
from collections import Counter
from collections.abc import Generator

from vlmcd.methods.method import CLOSER, Draft, Fork, Method, Scene
from vlmcd.text.nouns import Noun, claimed_nouns

# This is above the threshold for marking a claim: a needless rewrite costs little, but a wrong mark misleads.
LEAST_SUPPORT = 0.6
TRIES_PER_SENTENCE = 2
MOST_TRIES = 4
SENTENCE_END = re.compile(r"[.!?]+[\"'”’)]*(?=\s)|(?=\n)")
# The words that join two objects in a list, such as " and a red ", or that attach one to another by "with".
JOINT = re.compile(r"(,|,? and|,? with)( [\w-]+){0,3} ")


def doubtful(scene: Scene, draft: Draft, after: int) -> list[tuple[Noun, float]]:
    claims = zip(claimed_nouns(draft.text), scene.tools.support(draft.text, LEAST_SUPPORT), strict=True)
    return [
        (noun, support)
        for noun, support in claims
        if support < LEAST_SUPPORT and draft.place_of(noun.start) >= after
    ]


def sentence_start(text: str, noun: Noun) -> int:
    return max((end.end() for end in SENTENCE_END.finditer(text, 0, noun.start)), default=0)


def phrase_start(text: str, noun: Noun) -> int:
    """Where to cut the text. In "a table and a cup" that is before "and", as "and a" needs another object."""
    last = max((other.end for other in claimed_nouns(text) if other.end <= noun.start), default=0)
    return last if last and JOINT.fullmatch(text, last, noun.start) else noun.start


def revise(scene: Scene, draft: Draft) -> Generator[Fork, Draft, None]:
    """Bans the token that led to the claim. If that keeps failing, the text ends before the sentence."""
    tries = Counter[int]()  # by the position at which a sentence starts
    settled = draft.forced  # the tokens before this position stay
    most_tries = min(MOST_TRIES, scene.settings.max_new_tokens - 1)
    while found := doubtful(scene, draft, settled):
        noun, support = found[0]
        note = f"The model doubts “{draft.text[noun.start : noun.end]}”: support {support:.2f}."
        sentence = draft.place_of(sentence_start(draft.text, noun))
        until = draft.place_of(noun.end - 1) + 1
        if tries[sentence] < TRIES_PER_SENTENCE and tries.total() < most_tries:
            tries[sentence] += 1
            at = max(draft.place_of(phrase_start(draft.text, noun)), settled)
            draft = yield Fork(at, note, banned=(draft.tokens[: at + 1],), until=until)
        elif sentence >= max(draft.forced, 1):
            yield Fork(sentence, note, ends=True, until=until)
            return
        else:  # the first sentence stays, or the caption would be empty
            settled = until


CHECKED = Method(
    "Checked",
    cutoff=False,
    revise=revise,
    summary="Our own method: checks each object named, and rewrites doubtful ones.",
    group=CLOSER,
    caveat="It also strikes out true things. It reads only English, and leaves a yes or a no alone.",
)
