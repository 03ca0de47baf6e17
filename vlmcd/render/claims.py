"""What the page, the command and figures say beside checked claims."""

from collections.abc import Collection, Iterable

from vlmcd.cases.explanations import MARKS_RIGHT, Claim, gets_marks
from vlmcd.cases.types import Text
from vlmcd.text.tagging import NOT_ENGLISH, is_english


def reliability(topics: Collection[str] = tuple(MARKS_RIGHT)) -> str:
    """Says which topics were checked, and how often their marks are right."""
    marked = [topic for topic in topics if gets_marks(topic)]
    unmarked = [topic for topic in topics if topic not in marked]
    shares = ", ".join("{} of {} on {}".format(*MARKS_RIGHT[topic], topic) for topic in marked)
    sentences = [f"Checked: {', '.join(topics)}."]
    if marked:
        sentences.append(f"Marks that were right in our tests of SmolVLM-256M: {shares}.")
    if unmarked:
        sentences.append(f"{' and '.join(unmarked).capitalize()} get no marks, as most would be wrong.")
    return " ".join(sentences)


def note_on(texts: Iterable[Text]) -> str:
    """`reliability` for these texts, with a notice if one is not English. Empty if none was checked."""
    checked = [text for text in texts if text.claims is not None]
    if not checked:
        return ""
    # A case from before the topics were stored had only its objects checked.
    topics = min((text.checked_topics or ("objects",) for text in checked), key=len)
    is_read = all(is_english(text.text) for text in checked)
    return reliability(topics) + ("" if is_read else f" {NOT_ENGLISH}")


def distinct(claims: Iterable[Claim]) -> list[Claim]:
    """One of each claim that is made several times: the one with the least support."""
    found: dict[tuple[str, str], Claim] = {}
    for claim in claims:
        key = claim.says, claim.text.lower()
        found[key] = min(found.get(key, claim), claim, key=lambda each: each.support)
    return list(found.values())


def claims_of(texts: Iterable[Text]) -> list[Claim]:
    return distinct(claim for text in texts for claim in text.claims or ())


def figure_note(texts: Collection[Text]) -> str:
    """The footnote of a figure that has marks, with the rivals that won."""
    doubted = [claim for claim in claims_of(texts) if claim.doubtful]
    rivals = ", ".join(f"“{claim.rival}” to “{claim.text}”" for claim in doubted if claim.rival)
    note = f"The model prefers {rivals}. {note_on(texts)}" if rivals else note_on(texts)
    return note.removesuffix(".") if doubted else ""
