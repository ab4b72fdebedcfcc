"""The raw counts behind every measure, in buckets that can be added up and amended."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner
from learners.metrics.sums import add, add_square

PREDICTORS = 3
"""The model, then the two baselines."""

OUTCOME = np.dtype(
    [("row", "<i8"), ("time", "<i8"), ("label", "<f8"), ("guesses", "<f8", (PREDICTORS,)), ("probability", "<f8")]
)
"""`probability` is the positive class's in a binary task, and the true class's in a multiclass one."""

BINS = 2048
"""Even steps of asinh(logit(score)): 0.006 in logit around one half, yet reaching as far as a float does."""
_LOWEST, _HIGHEST = -7.4, 4.4
_SMALLEST_PROBABILITY = 2.0**-52

_ACTUAL, _PREDICTED, _CORRECT = range(3)
_COUNT, _LOG_LOSS, _LABEL, _LABEL_SQUARED, _ABSOLUTE_ERROR, _SQUARED_ERROR = range(6)


class Tally(NamedTuple):
    classes: Array
    """(buckets, predictors, classes, 3)"""
    histogram: Array
    """(buckets, 2, BINS) in a binary task, else empty."""
    sums: Array
    """(buckets, predictors, 6, 2)"""
    regression: bool


class Counts(NamedTuple):
    """One predictor's counts over some rows. What a task or a baseline lacks is None."""

    rows: int
    classes: Array | None = None
    """(classes, 3): actual, predicted, correct. In a binary task the negative class is first."""
    histogram: Array | None = None
    """(2, BINS): negatives, positives."""
    log_loss_sum: float | None = None
    absolute_error_sum: float | None = None
    squared_error_sum: float | None = None
    label_mean: float | None = None
    label_scatter: float | None = None
    """The sum of squared distances from the mean."""


def allocate_tally(task: str, buckets: int, classes: int) -> Tally:
    return Tally(
        classes=np.zeros((buckets, PREDICTORS, classes, 3), np.int64),
        histogram=np.zeros((buckets, 2, BINS if task == "binary" else 0), np.int64),
        sums=np.zeros((buckets, PREDICTORS, 6, 2)),
        regression=task == "regression",
    )


@inner
def count_outcome(tally: Tally, bucket: int, outcome: np.void, sign: int) -> None:
    """Add an outcome to a bucket or, with a sign of -1, take it out again."""
    label, shared = outcome["label"], tally.sums[bucket, 0]
    add(shared[_COUNT], sign)
    if tally.regression:
        add(shared[_LABEL], sign * label)
        add_square(shared[_LABEL_SQUARED], label, sign)
        for predictor in range(PREDICTORS):
            error = outcome["guesses"][predictor] - label
            add(tally.sums[bucket, predictor, _ABSOLUTE_ERROR], sign * abs(error))
            add(tally.sums[bucket, predictor, _SQUARED_ERROR], sign * error * error)
        return
    for predictor in range(PREDICTORS):
        guess = outcome["guesses"][predictor]
        tally.classes[bucket, predictor, int(label), _ACTUAL] += sign
        tally.classes[bucket, predictor, int(guess), _PREDICTED] += sign
        tally.classes[bucket, predictor, int(label), _CORRECT] += sign * (guess == label)
    of_label = outcome["probability"]
    if tally.histogram.shape[2]:
        tally.histogram[bucket, int(label), _bin_of(outcome["probability"])] += sign
        of_label = of_label if label else 1 - of_label
    add(shared[_LOG_LOSS], -sign * math.log(max(of_label, _SMALLEST_PROBABILITY)))


@inner
def clear(tally: Tally, bucket: int) -> None:
    tally.classes[bucket] = 0
    tally.histogram[bucket] = 0
    tally.sums[bucket] = 0


@inner
def _bin_of(score: float) -> int:
    if not 0 < score < 1:
        return BINS - 1 if score >= 1 else 0
    return int((math.asinh(math.log(score / (1 - score))) - _LOWEST) * (BINS / (_HIGHEST - _LOWEST)))


def read_counts(tally: Tally, buckets: Array) -> list[Counts]:
    """Each predictor's counts over some buckets."""

    def total(predictor: int, field: int) -> Fraction:
        return sum(map(Fraction, tally.sums[buckets, predictor, field].ravel().tolist()), Fraction())

    rows = round(total(0, _COUNT))
    if tally.regression:
        mean = total(0, _LABEL) / max(rows, 1)
        scatter = total(0, _LABEL_SQUARED) - rows * mean**2
        return [
            Counts(
                rows,
                absolute_error_sum=max(float(total(predictor, _ABSOLUTE_ERROR)), 0.0),
                squared_error_sum=max(float(total(predictor, _SQUARED_ERROR)), 0.0),
                label_mean=float(mean),
                # Below the sums' own precision, the labels are constant.
                label_scatter=float(scatter) if scatter * 10**26 > rows * mean**2 else 0.0,
            )
            for predictor in range(PREDICTORS)
        ]
    model, *baselines = tally.classes[buckets].sum(axis=0)
    histogram = tally.histogram[buckets].sum(axis=0) if tally.histogram.size else None
    return [Counts(rows, model, histogram, float(total(0, _LOG_LOSS))), *(Counts(rows, part) for part in baselines)]
