"""Describes in words what ran: the model, and every setting that affected the texts that are shown."""

from collections.abc import Collection, Sequence

from vlmcd.cases.document import AnyCase
from vlmcd.methods.method import Description
from vlmcd.settings import COMMON_SETTINGS, Settings

SetupFacts = dict[str, str]  # a phrase for each setting or topic; an empty phrase is not shown

MODEL_TOPICS = ("model", "arithmetic", "adapter")
PLAIN_TOPICS = (*MODEL_TOPICS, *COMMON_SETTINGS)  # those that affect a plain answer too
ALWAYS_NAMED = ("alpha", "beta", "seed")  # the other settings are named only if they are not the default
# A setting that is not listed here is worded as its name followed by its value.
WORDING = {
    "alpha": "α\xa0=\xa0{}",
    "beta": "β\xa0=\xa0{}",
    "seed": "seed\xa0{}",
    "tiling": "tiled",
    "opening": "forced opening “{}”",
    "sample": "sampled",
    "max_new_tokens": "token cap {}",
    "no_repeat_ngram": "no repeated {}-grams",
    "beams": "{} beams",
}
PLAIN = Description(title="Plain")


def facts(case: AnyCase, shown: Collection[str]) -> SetupFacts:
    """The facts about those of the case's texts that `shown` names."""
    found = {"model": case.model.id, "arithmetic": case.model.label, "adapter": ""}
    for adapter in filter(None, map(case.adapter_of, shown)):
        found["adapter"] = f"adapter {adapter.name}, step {adapter.step}"
    found |= dict.fromkeys(COMMON_SETTINGS, "")
    for method in (PLAIN, *case.methods_applied(shown)):
        defaults = method.settings_used(Settings(sample=case.settings.sample)) | {"sample": False}
        for name, value in method.settings_used(case.settings).items():
            is_named = name in ALWAYS_NAMED or value != defaults.get(name)
            found[name] = _phrase(name, value) if is_named else ""
        if method.contrasts and not method.own_cutoff:
            found.setdefault("beta", "no cutoff")
    if not (found["sample"] or found["beams"]):
        found["sample"] = "greedy"
    return found


def _phrase(name: str, value: object) -> str:
    return WORDING.get(name, f"{name.replace('_', ' ')} {{}}").format(_written(value))


def _written(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(
            f"({_written(item)})" if isinstance(item, tuple) else _written(item) for item in value
        )
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def split(several: Sequence[SetupFacts]) -> tuple[SetupFacts, list[SetupFacts]]:
    """The facts on which all of these agree, and the remaining facts of each."""
    merged = {topic: fact for each in several for topic, fact in each.items()}
    common = {t: fact for t, fact in merged.items() if all(each.get(t, fact) == fact for each in several)}
    return common, [{t: fact for t, fact in each.items() if t not in common} for each in several]


def in_words(found: SetupFacts) -> str:
    """The facts on one line: first the model, then the method's settings, then those of any text."""
    topics = sorted(found, key=lambda topic: (topic not in MODEL_TOPICS, topic in COMMON_SETTINGS))
    return " · ".join(filter(None, (found[topic] for topic in topics)))
