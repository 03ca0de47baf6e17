"""ALOHa (Petryk et al., 2024): how well is a caption's least supported object matched in the references?"""

from collections.abc import Callable, Sequence

import numpy as np

from vlmcd.evaluate.optional import import_optional

Embed = Callable[[Sequence[str]], np.ndarray]  # phrases -> [phrase, width] unit vectors


def aloha(named: Sequence[Sequence[str]], present: Sequence[str], embed: Embed) -> float:
    """The lowest cosine similarity in the best one-to-one matching of named objects with present ones.

    Each named object is a list of alternatives, because "a fork or a knife" is one object with two names.
    As in the authors' code, objects that are left over when the references run out do not count.
    """
    if not present:
        return 0.0
    references = embed(present)
    cosines = np.array([(embed(names) @ references.T).max(axis=0) for names in named])
    matching = import_optional("scipy.optimize").linear_sum_assignment(cosines, maximize=True)
    return float(cosines[matching].min())
