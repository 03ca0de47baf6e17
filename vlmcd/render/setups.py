"""What ran, in words: the model, and the settings that had a part in the texts on show."""

from collections.abc import Collection, Sequence

from vlmcd.cases.document import AnyCase
from vlmcd.cases.types import AskCase
from vlmcd.settings import Settings

SetupFacts = dict[str, str]  # by topic

SYMBOLS = {"alpha": "α", "beta": "β"}
LEADING = ("model", "arithmetic", "adapter")
TRAILING = ("tiling", "search", "ban", "penalty", "seed")
OF_ANY_TEXT = LEADING + TRAILING  # the other topics are a method's
DEFAULTS = Settings()


def facts(case: AnyCase, shown: Collection[str]) -> SetupFacts:
    """`shown` names the case's texts that the reader sees."""
    settings, found = case.settings, {"model": case.model.id, "arithmetic": case.model.label}
    if isinstance(case, AskCase):
        applied = [case.about] if case.selected or not case.about.contrasts else []
    else:
        written = [case.captions[name] for name in shown]
        applied = [caption.about for caption in written if not caption.left_alone]
        found["adapter"] = ""
        if case.adapter and any(caption.variant.adapted for caption in written):
            found["adapter"] = f"adapter {case.adapter.name}, step {case.adapter.step}"
    for name, value in settings:
        if name in SYMBOLS and any(name in about.reads for about in applied):
            found[name] = f"{SYMBOLS[name]}\xa0=\xa0{value:g}"
        elif any(name in about.reads for about in applied):
            found[name] = (
                "" if value == getattr(DEFAULTS, name) else f"{name.replace('_', ' ')} {_said(value)}"
            )
    if any(about.contrasts for about in applied):
        found.setdefault("beta", "no cutoff")
    ban, penalty = settings.no_repeat_ngram, settings.repetition_penalty
    return found | {
        "tiling": "tiled" * settings.tiling,
        "search": _search(settings),
        "ban": f"no repeated {ban}-grams" if ban else "",
        "penalty": f"repetition penalty {penalty:g}" if penalty > 1 else "",
        "seed": f"seed\xa0{settings.seed}",
    }


def _said(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(f"({_said(item)})" if isinstance(item, tuple) else _said(item) for item in value)
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _search(settings: Settings) -> str:
    if not settings.sample:
        return f"{settings.beams} beams" if settings.beams > 1 else "greedy"
    limits = [f"top-k {settings.top_k}"] * (settings.top_k > 0) + [f"top-p {settings.top_p:g}"] * (
        settings.top_p < 1
    )
    return ", ".join([f"sampled at temperature {settings.temperature:g}", *limits])


def split(several: Sequence[SetupFacts]) -> tuple[SetupFacts, list[SetupFacts]]:
    """The facts that none of these contradicts, and what is left of each."""
    merged = {topic: fact for each in several for topic, fact in each.items()}
    common = {t: fact for t, fact in merged.items() if all(each.get(t, fact) == fact for each in several)}
    return common, [{t: fact for t, fact in each.items() if t not in common} for each in several]


def in_words(found: SetupFacts) -> str:
    """In one order, whichever cases the facts came from."""
    topics = sorted(found, key=lambda topic: (topic not in LEADING, topic in TRAILING))
    return " · ".join(filter(None, (found[topic] for topic in topics)))
