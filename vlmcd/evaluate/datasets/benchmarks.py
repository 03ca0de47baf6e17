"""The table of benchmarks. To add one, write a module that reads and scores it, and list it here."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from vlmcd.evaluate.datasets import (
    amber,
    captions,
    custom,
    detailed,
    hallusionbench,
    mmbench,
    mme,
    mmvp,
    pope,
    vqa,
)
from vlmcd.evaluate.datasets.truths import judge_short_answer
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.metrics.scoring import Benchmark
from vlmcd.settings import CAPTION_PRESETS, MAX_NEW_TOKENS
from vlmcd.text.vocabulary import Vocabulary

_yes_no_benchmark = partial(Benchmark, style="yes-no", max_new_tokens=4, judge=judge_short_answer)


def captions_benchmark(vocabulary: Vocabulary | None = None) -> Benchmark:
    """The benchmark of captions, which finds objects by our own vocabulary unless another is given."""
    return Benchmark(
        title="Captions",
        about="The model describes each picture. Its captions are checked against the objects that people "
        "found there, and against people's own captions.",
        read=partial(captions.read, vocabulary=vocabulary),
        style="free",
        max_new_tokens=CAPTION_PRESETS["default"].max_new_tokens,
        judge=partial(captions.judge, vocabulary=vocabulary),
        tally=partial(captions.tally, vocabulary=vocabulary),
        metrics=captions.metrics,
        headline=("chair_s", "chair_i", "recall", "cider"),
        captions=True,
        aliases=("coco",),
        with_vocabulary=captions_benchmark,
    )


def _detailed(title: str, read: Callable[[Path, Path | None], list[Item]]) -> Benchmark:
    about = "The model describes each picture, and is compared with a long, detailed description of it."
    return replace(
        captions_benchmark(),
        title=title,
        about=about,
        read=read,
        headline=("unigram_recall", "cider"),
        aliases=(),
        with_vocabulary=None,
    )


BENCHMARKS: dict[str, Benchmark] = {
    "pope": _yes_no_benchmark(
        title="POPE",
        about="Yes-or-no questions such as “Is there a dog in the image?”, in the form of the POPE "
        "benchmark. Half ask about an absent object: a random one, a popular one, or (adversarial) "
        "one that often goes with those present.",
        read=pope.read,
        judge=pope.judge,
        tally=pope.tally,
        metrics=pope.metrics,
        unreadable="as a yes",
        headline=("accuracy", "f1"),
    ),
    "mme": _yes_no_benchmark(
        title="MME",
        about="The MME benchmark asks two yes-or-no questions about each picture, one true and one false, "
        "in tasks such as counting, colour and position.",
        read=mme.read,
        tally=mme.tally,
        metrics=mme.metrics,
        headline=("score",),
        sum_categories=mme.sum_categories,
    ),
    "mmbench": Benchmark(
        title="MMBench",
        about="Multiple-choice questions about pictures. Each is asked again with its options rotated.",
        read=mmbench.read,
        style="letter",
        max_new_tokens=8,
        judge=mmbench.judge,
        tally=mmbench.tally,
        metrics=mmbench.metrics,
        headline=("circular_accuracy",),
    ),
    "vqav2": Benchmark(
        title="VQAv2",
        about="Open questions about photos. A short answer is scored against ten people's answers.",
        read=vqa.read,
        style="one-word",
        max_new_tokens=10,
        judge=vqa.judge,
        tally=vqa.tally,
        metrics=vqa.metrics,
        headline=("accuracy",),
    ),
    "hallusionbench": _yes_no_benchmark(
        title="HallusionBench",
        about="Yes-or-no questions about illusions, charts and other figures, and about copies that were "
        "edited so that the answer changes. A model that answers from memory gets one of the two wrong.",
        read=hallusionbench.read,
        tally=hallusionbench.tally,
        metrics=hallusionbench.metrics,
        headline=("pair_accuracy", "figure_accuracy", "accuracy"),
    ),
    "mmvp": Benchmark(
        title="MMVP",
        about="A question with two options is asked about two pictures that look alike to a vision encoder, "
        "but whose answers differ. Guessing gets a quarter of the pairs right.",
        read=mmvp.read,
        style="letter",
        max_new_tokens=8,
        judge=custom.judge,
        tally=custom.tally,
        metrics=mmvp.metrics,
        headline=("pair_accuracy", "accuracy"),
    ),
    "amber": _yes_no_benchmark(
        title="AMBER",
        about="Yes-or-no questions about which objects a picture has, what they are like, and how they "
        "relate.",
        read=amber.read_questions,
        tally=amber.tally_questions,
        metrics=amber.question_metrics,
        headline=("accuracy", "f1"),
    ),
    "amber-generative": Benchmark(
        title="AMBER generative",
        about="The model describes each picture, and the objects that it names are checked against people's"
        " lists.",
        read=amber.read_generative,
        style="free",
        max_new_tokens=MAX_NEW_TOKENS,
        judge=amber.judge_caption,
        tally=amber.tally_captions,
        metrics=amber.caption_metrics,
        headline=("chair", "cover", "hal", "cog"),
        captions=True,
        prompt=amber.PROMPT,
    ),
    "captions": captions_benchmark(),
    "docci": _detailed("DOCCI", detailed.read_docci),
    "dci": _detailed("DCI", detailed.read_dci),
    "finecapeval": _detailed("FineCapEval", detailed.read_finecapeval),
    "urban1k": _detailed("Urban-1k", detailed.read_urban1k),
    "custom": Benchmark(
        title="Your own questions",
        about="Questions from your own table. Case, articles and punctuation do not count.",
        read=custom.read,
        style="one-word",
        max_new_tokens=16,
        judge=custom.judge,
        tally=custom.tally,
        metrics=custom.metrics,
        headline=("accuracy", "group_accuracy"),
    ),
}
