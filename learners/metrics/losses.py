"""What stored predictions cost, given their labels. Both losses are proper, so shading a score never pays."""

import math

import numpy as np

from learners.arrays import Ragged, span
from learners.compiled import Array, kernel
from learners.steps import MEMO_PREDICTION, MEMO_PROBABILITIES, MEMO_SCORE


def losses_of(task: str, memos: Ragged, places: Array, labels: Array) -> Array:
    """The Brier score, between 0 and 1, or in regression the squared error. NaN where nothing was predicted."""
    losses = np.empty(len(places))
    if task == "multiclass":
        _brier(memos, places, labels, losses)
        return losses
    _gather(memos, places, MEMO_SCORE if task == "binary" else MEMO_PREDICTION, losses)
    return np.asarray((losses - labels) ** 2)


def scores_of(memos: Ragged, places: Array) -> Array:
    scores = np.empty(len(places))
    _gather(memos, places, MEMO_SCORE, scores)
    return scores


@kernel
def _gather(memos: Ragged, places: Array, field: int, found: Array) -> None:
    for at, place in enumerate(places):
        memo = memos.items[span(memos, place)]
        found[at] = memo[field] if len(memo) else math.nan


@kernel
def _brier(memos: Ragged, places: Array, labels: Array, losses: Array) -> None:
    for at, place in enumerate(places):
        memo, total = memos.items[span(memos, place)], 1.0
        for number, probability in enumerate(memo[MEMO_PROBABILITIES:]):
            total += probability * (probability - 2 * (number == labels[at]))
        losses[at] = total / 2 if len(memo) and not math.isnan(memo[MEMO_PREDICTION]) else math.nan
