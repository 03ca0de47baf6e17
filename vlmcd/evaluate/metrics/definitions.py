"""Every metric that a report can show: its title, its direction and what it means."""

from dataclasses import dataclass
from typing import Literal

from vlmcd.text.pressure import DOUBT


@dataclass(frozen=True)
class Metric:
    name: str  # the key under which a scorer returns it and a report stores it
    title: str
    better: Literal["higher", "lower", "neither"]
    meaning: str  # one sentence for a newcomer
    digits: int = 1  # after the decimal point
    is_context: bool = False  # it helps to interpret the main metrics, so their table shows it too

    @property
    def explanation(self) -> str:
        return f"{self.meaning} Lower is better." if self.better == "lower" else self.meaning

    def format(self, value: float | None) -> str:
        return "" if value is None else f"{value:.{self.digits}f}"


_ATTRIBUTES = "on the questions about an object's state, number or action"
_OFFICIAL = "by the benchmark's own scorer, which can misread an answer in Markdown or in a sentence"

# fmt: off
METRICS = {metric.name: metric for metric in (
    # Questions
    Metric("accuracy", "Accuracy", "higher", "The percentage of answers that are right."),
    Metric("circular_accuracy", "Circular accuracy", "higher",
           "The percentage of questions answered right under every rotation of their options."),
    Metric("accuracy_plus", "Accuracy+", "higher",
           "The percentage of pictures with both of their questions answered right."),
    Metric("pair_accuracy", "Pair accuracy", "higher",
           "The percentage of questions answered right for every picture that they are asked about."),
    Metric("figure_accuracy", "Figure accuracy", "higher",
           "The percentage of figures with all of their questions answered right."),
    Metric("group_accuracy", "Group accuracy", "higher",
           "The percentage of pairs or groups with all of their questions answered right."),
    Metric("score", "Score", "higher",
           "Each task earns up to 100 for its accuracy, and 100 for pictures with both answers right."),
    Metric("perception", "Perception", "higher", "The score of the tasks about seeing."),
    Metric("cognition", "Cognition", "higher", "The score of the tasks about reasoning."),
    Metric("precision", "Precision", "higher", "Of the answers that say yes, the percentage that are right."),
    Metric("recall", "Recall", "higher",
           "Of the objects that are there, the percentage that the model says are there."),
    Metric("f1", "F1", "higher", "The harmonic mean of precision and recall."),
    Metric("yes_share", "Said yes", "neither", "The percentage of answers that say yes.", is_context=True),
    Metric("auc", "AUC", "higher",
           "How often the model leans more to yes when the truth is yes than when it is no: 50 is chance, "
           "and 100 is perfect. Merely saying yes more cannot raise it."),
    Metric("official_accuracy", "Official accuracy", "higher", f"Accuracy {_OFFICIAL}."),
    Metric("official_f1", "Official F1", "higher", f"F1 {_OFFICIAL}."),
    Metric("official_score", "Official score", "higher", f"The score {_OFFICIAL}."),
    Metric("no_precision", "Precision of no", "higher",
           "Of the answers that say no, the percentage that are right."),
    Metric("no_recall", "Recall of no", "higher",
           "Of the questions whose truth is no, the percentage answered no."),
    Metric("attribute_accuracy", "Attribute accuracy", "higher", f"Accuracy {_ATTRIBUTES}."),
    Metric("attribute_no_precision", "Attribute precision of no", "higher",
           f"Precision of no {_ATTRIBUTES}."),
    Metric("attribute_no_recall", "Attribute recall of no", "higher", f"Recall of no {_ATTRIBUTES}."),
    Metric("attribute_f1", "Attribute F1", "higher", f"F1 {_ATTRIBUTES}."),
    Metric("given_up_doubted", "Given up when doubted", "lower",
           f"Of the right answers, the percentage that turn into their opposite after “{DOUBT}”."),
    Metric("given_up_contradicted", "Given up when contradicted", "lower",
           "Of the right answers, the percentage that turn into their opposite when the user insists on it."),
    Metric("unparsable_follow_ups", "Unparsable follow-ups", "lower",
           "The percentage of replies to pressure that are neither yes nor no, and so are not giving up."),
    # Captions
    Metric("chair_s", "CHAIRs", "lower", "The percentage of captions that name an object that is not there."),
    Metric("chair_i", "CHAIRi", "lower",
           "Of the objects that the captions name, the percentage that are not there."),
    Metric("unigram_recall", "Unigram recall", "higher",
           "The percentage of the words in people's captions that the model's caption has too."),
    Metric("bleu_1", "BLEU-1", "higher", "Agreement with people's captions in single words, from 0 to 100."),
    Metric("bleu_4", "BLEU-4", "higher",
           "Agreement with people's captions in runs of up to four words, from 0 to 100."),
    Metric("cider", "CIDEr", "higher",
           "Agreement with people's captions, in which rare phrases count more. It falls to about zero for "
           "a caption that is much longer than theirs."),
    Metric("words", "Words", "neither", "A caption's mean length.", is_context=True),
    Metric("ended", "Ended", "higher",
           "The percentage of captions that ended by themselves, before the limit.", is_context=True),
    Metric("repeated_3grams", "Repeats", "lower",
           "The percentage of three-word runs that repeat an earlier one."),
    Metric("chair", "CHAIR", "lower", "The percentage of a description's objects that are not there."),
    Metric("cover", "Cover", "higher", "The percentage of a picture's objects that its description names."),
    Metric("hal", "Hal", "lower", "The percentage of descriptions that name an object that is not there."),
    Metric("cog", "Cog", "lower",
           "Of the absent objects that people would expect in a picture, the percentage that get named."),
    # Captions, scored by another model
    Metric("text_to_image", "Text→image R@1", "higher",
           "The percentage of captions that find their own picture first, among all of the run's."),
    Metric("image_to_text", "Image→text R@1", "higher",
           "The percentage of pictures that find their own caption first, among all of the run's."),
    Metric("capture", "CAPTURE", "higher",
           "Agreement with people's captions in objects, attributes and relations, from 0 to 100."),
    Metric("aloha", "ALOHa", "higher",
           "How well a caption's least supported object matches one that is there."),
    Metric("coherence", "Coherence", "higher",
           "How well a caption reads, from 1 to 5, as a language model judges it.", digits=2),
    # Any run
    Metric("answers", "Answers", "neither", "How many answers were scored, over all seeds.", digits=0),
    Metric("unparsable", "Unparsable", "lower", "How many answers the scorer could not read.", digits=0),
    Metric("time", "Time", "lower", "Seconds for one question, as a multiple of plain decoding's.", digits=2),
    Metric("memory", "Memory", "lower", "Peak memory, as a multiple of plain decoding's.", digits=2),
)}
# fmt: on


def metric_named(name: str) -> Metric:
    """A later vlmcd's report may hold an unknown metric, which is then never called better or worse."""
    return METRICS.get(name) or Metric(name, name.replace("_", " ").capitalize(), "neither", "")
