"""What the trainer logs, and when it stops."""

from collections.abc import Sequence
from statistics import fmean

from vlmcd.adapters.format import LogRow, Recipe
from vlmcd.tasks.train.explore import Rollout

WINDOW = 3  # steps to average over, as one batch is too noisy to judge by
MORE_REPETITION = 0.2  # training stops if the share of repeated 3-grams rises by this much,
LESS_LOG_PROBABILITY = 0.7  # or if the mean log-probability of a token falls by this much


def repetition(tokens: Sequence[int]) -> float:
    """The share of 3-grams that repeat an earlier one."""
    trigrams = list(zip(tokens, tokens[1:], tokens[2:], strict=False))
    return 1 - len(set(trigrams)) / len(trigrams) if trigrams else 0.0


def log_row(step: int, rollouts: Sequence[Rollout], end_tokens: Sequence[int]) -> LogRow:
    pairs = [pair for one in rollouts for pair in zip(one.tokens, one.log_probabilities, strict=True)]
    ends = [value for token, value in pairs if token in end_tokens]
    text = [value for token, value in pairs if token not in end_tokens]
    return LogRow(
        step=step,
        tokens=len(text) / len(rollouts),
        ended=len(ends) / len(rollouts),
        end_log_probability=fmean(ends) if ends else None,
        text_log_probability=fmean(text or [0.0]),
        repetition=fmean(repetition(one.tokens) for one in rollouts),
    )


def recent(history: Sequence[LogRow], name: str) -> float:
    """The mean of one column of the log over its last few steps."""
    return fmean(getattr(row, name) for row in history[-WINDOW:])


def degradation(history: Sequence[LogRow]) -> str | None:
    """Says in what way the latest captions are worse than the first ones, or None if they are not."""
    if len(history) <= WINDOW:
        return None
    first = history[:WINDOW]
    if recent(history, "repetition") > recent(first, "repetition") + MORE_REPETITION:
        return "the captions began to repeat themselves"
    if recent(history, "text_log_probability") < recent(first, "text_log_probability") - LESS_LOG_PROBABILITY:
        return "the captions' words became much less likely"
    if recent(history, "ended") == 0 < recent(first, "ended"):
        return "the captions no longer end"
    return None


def reached_target(history: Sequence[LogRow], recipe: Recipe) -> bool:
    return len(history) >= WINDOW and recent(history, "tokens") >= recipe.target_tokens
