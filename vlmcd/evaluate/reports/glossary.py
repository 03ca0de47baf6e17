"""What a report's scores and methods mean, for a reader who meets them for the first time."""

from vlmcd.evaluate.runs.arms import Arm

SCORE_MEANINGS = {
    "accuracy": "The percentage of answers that are right.",
    "circular_accuracy": "The percentage of questions answered right under every rotation of their options.",
    "accuracy_plus": "The percentage of pictures with both of their questions answered right.",
    "score": "Each task earns up to 100 for its accuracy, and 100 for pictures with both answers right.",
    "perception": "The score of the tasks about seeing.",
    "cognition": "The score of the tasks about reasoning.",
    "precision": "Of the answers that say yes, the percentage that are right.",
    "recall": "Of the objects that are there, the percentage that the model says are there.",
    "f1": "The harmonic mean of precision and recall.",
    "yes_share": "The percentage of answers that say yes.",
    "auc": "How often the model leans more to yes when the truth is yes than when it is no: 50 is chance, "
    "and 100 is perfect. Merely saying yes more cannot raise it.",
    "chair_s": "The percentage of captions that name an object that is not there. Lower is better.",
    "chair_i": "Of the objects that the captions name, the percentage that are not there. Lower is better.",
    "unigram_recall": "The percentage of the words in people's captions that the model's caption has too.",
    "bleu_1": "Agreement with people's captions in single words, from 0 to 100.",
    "bleu_4": "Agreement with people's captions in runs of up to four words, from 0 to 100.",
    "cider": "Agreement with people's captions, in which rare phrases count more. It falls to about zero for "
    "a caption that is much longer than theirs.",
    "words": "A caption's mean length.",
    "ended": "The percentage of captions that ended by themselves, before the limit.",
    "repeated_3grams": "The percentage of three-word runs that repeat an earlier one. Lower is better.",
    "chair": "The percentage of a description's objects that are not there. Lower is better.",
    "cover": "The percentage of a picture's objects that its description names.",
    "hal": "The percentage of descriptions that name an object that is not there. Lower is better.",
    "cog": "The percentage of the absent objects that people expect, and that get named. Lower is better.",
    "no_precision": "Of the answers that say no, the percentage that are right.",
    "no_recall": "Of the questions whose truth is no, the percentage answered no.",
    "attribute_f1": "F1 on the questions about an object's state, number or action.",
    "text_to_image": "The percentage of captions that find their own picture first, among all of the run's.",
    "image_to_text": "The percentage of pictures that find their own caption first, among all of the run's.",
    "capture": "Agreement with people's captions in objects, attributes and relations, from 0 to 100.",
    "aloha": "How well a caption's least supported object matches one that is there.",
    "coherence": "How well a caption reads, from 1 to 5, as a language model judges it.",
}


def method_meaning(arm: Arm) -> str:
    if not (variant := arm.variant) or not arm.about.is_plain:
        return arm.about.summary
    if variant.blocked:
        return (
            "No training: the end-of-text token (EOS) is forbidden until the debiased captions' usual length."
        )
    if variant.adapted:
        return "With a small adapter, trained on unlabelled photos to put off the end-of-text token (EOS)."
    return (
        "The model as it comes, asked to describe in detail."
        if variant.asks_for_detail
        else arm.about.summary
    )
