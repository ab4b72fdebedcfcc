"""The raw counts behind every measure, in buckets that can be added up and amended."""

import math
from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner
from learners.metrics.sums import DIGITS, add, add_square, exact
from learners.probability import bin_of

PREDICTORS = 3
"""The model, then the two baselines."""

OUTCOME = np.dtype(
    [("row", "<i8"), ("time", "<i8"), ("label", "<f8"), ("guesses", "<f8", (PREDICTORS,)), ("probability", "<f8")]
)
"""`probability` is the positive class's in a binary task, and the true class's in a multiclass one."""

BINS = 8192
"""Even steps of asinh(64 logit(score)): 0.00001 wide around one half, and a 400th of the logit far from it."""
_STRETCH = 64
_LOWEST, _HIGHEST = -11.5, 8.5
"""As far as a float reaches."""
_SMALLEST_PROBABILITY = 2.0**-52

_ACTUAL, _PREDICTED, _CORRECT = range(3)
_LOG_LOSS = 0
_LABEL, _LABEL_SQUARED, _ABSOLUTE_ERRORS, _SQUARED_ERRORS = 0, 1, 2, 2 + PREDICTORS


class Tally(NamedTuple):
    rows: Array
    """(buckets,)"""
    classes: Array
    """(buckets, predictors, classes, 3)"""
    histogram: Array
    """(buckets, 2, BINS) in a binary task, else empty."""
    sums: Array
    """(buckets, sums, DIGITS): the log loss or, in regression, the labels, their squares and the errors."""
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
        rows=np.zeros(buckets, np.int64),
        classes=np.zeros((buckets, PREDICTORS, classes, 3), np.int64),
        histogram=np.zeros((buckets, 2, BINS if task == "binary" else 0), np.int64),
        sums=np.zeros((buckets, _SQUARED_ERRORS + PREDICTORS if task == "regression" else 1, DIGITS), np.int64),
        regression=task == "regression",
    )


@inner
def count_outcome(tally: Tally, bucket: int, outcome: np.void, sign: int) -> None:
    """Add an outcome to a bucket or, with a sign of -1, take it out again."""
    label, sums = outcome["label"], tally.sums[bucket]
    tally.rows[bucket] += sign
    if tally.regression:
        add(sums[_LABEL], sign * label)
        add_square(sums[_LABEL_SQUARED], label, sign)
        for predictor in range(PREDICTORS):
            error = outcome["guesses"][predictor] - label
            add(sums[_ABSOLUTE_ERRORS + predictor], sign * abs(error))
            add(sums[_SQUARED_ERRORS + predictor], sign * error * error)
        return
    for predictor in range(PREDICTORS):
        guess = outcome["guesses"][predictor]
        tally.classes[bucket, predictor, int(label), _ACTUAL] += sign
        tally.classes[bucket, predictor, int(guess), _PREDICTED] += sign
        tally.classes[bucket, predictor, int(label), _CORRECT] += sign * (guess == label)
    of_label = outcome["probability"]
    if tally.histogram.shape[2]:
        tally.histogram[bucket, int(label), bin_of(of_label, BINS, _STRETCH, _LOWEST, _HIGHEST)] += sign
        of_label = of_label if label else 1 - of_label
    add(sums[_LOG_LOSS], -sign * math.log(max(of_label, _SMALLEST_PROBABILITY)))


@inner
def clear(tally: Tally, bucket: int) -> None:
    tally.rows[bucket] = 0
    tally.classes[bucket] = 0
    tally.histogram[bucket] = 0
    tally.sums[bucket] = 0


def read_counts(tally: Tally, buckets: Array) -> list[Counts]:
    """Each predictor's counts over some buckets."""
    rows, sums = int(tally.rows[buckets].sum()), [exact(digits) for digits in tally.sums[buckets].sum(axis=0)]
    if tally.regression:
        mean = sums[_LABEL] / max(rows, 1)
        scatter = sums[_LABEL_SQUARED] - rows * mean**2
        return [
            Counts(
                rows,
                absolute_error_sum=float(sums[_ABSOLUTE_ERRORS + predictor]),
                squared_error_sum=float(sums[_SQUARED_ERRORS + predictor]),
                label_mean=float(mean),
                # The squares of labels below 1e-146 lose bits, which could leave it negative.
                label_scatter=max(float(scatter), 0.0),
            )
            for predictor in range(PREDICTORS)
        ]
    model, *baselines = tally.classes[buckets].sum(axis=0)
    histogram = tally.histogram[buckets].sum(axis=0) if tally.histogram.size else None
    return [Counts(rows, model, histogram, float(sums[_LOG_LOSS])), *(Counts(rows, part) for part in baselines)]
