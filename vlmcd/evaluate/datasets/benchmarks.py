"""The table of benchmarks. A new one is a module with a reader and a scorer, and a row here."""

from functools import partial

from vlmcd.evaluate.datasets import captions, custom, mmbench, mme, pope, vqa
from vlmcd.evaluate.metrics.scoring import Benchmark, mean_score, tally_scores
from vlmcd.settings import CAPTION_PRESETS
from vlmcd.text.vocabulary import Vocabulary


def captions_benchmark(vocabulary: Vocabulary | None = None) -> Benchmark:
    """The captions row, for our own object vocabulary or for another."""
    return Benchmark(
        title="Captions",
        read=partial(captions.read, vocabulary=vocabulary),
        style="free",
        max_new_tokens=CAPTION_PRESETS["default"].max_new_tokens,
        judge=partial(captions.judge, vocabulary=vocabulary),
        tally=partial(captions.tally, vocabulary=vocabulary),
        metrics=captions.metrics,
        headline=("chair_s", "chair_i", "recall", "cider"),
        captions=True,
    )


BENCHMARKS: dict[str, Benchmark] = {
    "pope": Benchmark(
        title="POPE",
        read=pope.read,
        style="yes-no",
        max_new_tokens=4,
        judge=pope.judge,
        tally=pope.tally,
        metrics=pope.metrics,
        headline=("accuracy", "f1"),
    ),
    "mme": Benchmark(
        title="MME",
        read=mme.read,
        style="yes-no",
        max_new_tokens=4,
        judge=mme.judge,
        tally=mme.tally,
        metrics=mme.metrics,
        headline=("score",),
        sum_categories=mme.sum_categories,
    ),
    "mmbench": Benchmark(
        title="MMBench",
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
        read=vqa.read,
        style="one-word",
        max_new_tokens=10,
        judge=vqa.judge,
        tally=partial(tally_scores, vqa.judge),
        metrics=mean_score,
        headline=("accuracy",),
    ),
    "captions": captions_benchmark(),
    "custom": Benchmark(
        title="Your own questions",
        read=custom.read,
        style="one-word",
        max_new_tokens=16,
        judge=custom.judge,
        tally=partial(tally_scores, custom.judge),
        metrics=mean_score,
        headline=("accuracy",),
    ),
}
