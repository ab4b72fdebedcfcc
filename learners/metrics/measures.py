"""Measures from raw counts, by scikit-learn's definitions. One that is undefined is None."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from learners.compiled import Array
from learners.metrics.tally import Counts

Measures = dict[str, float | None]


def measures(counts: Counts, binary: bool) -> Measures:
    if counts.rows == 0:
        return {}
    if counts.classes is None:
        return _regression(counts)
    found = _classification(counts.classes, binary)
    if counts.log_loss_sum is not None:
        found["log_loss"] = counts.log_loss_sum / counts.rows
    return found if counts.histogram is None else found | _ranking(*counts.histogram)


def add_counts(parts: Sequence[Counts]) -> Counts:
    """The counts over the rows of all the parts, which must number their classes alike."""
    sums: dict[str, Any] = {
        name: None if values[0] is None else sum(values)
        for name, values in zip(Counts._fields, zip(*parts, strict=True), strict=True)
    }
    if sums["label_mean"] is not None:
        filled = [(part.rows, part.label_mean or 0.0) for part in parts if part.rows] or [(1, 0.0)]
        origin = filled[0][1]
        shift = sum(rows * (mean - origin) for rows, mean in filled) / max(sums["rows"], 1)
        sums["label_mean"] = origin + shift
        sums["label_scatter"] += sum(rows * (mean - origin - shift) ** 2 for rows, mean in filled)
    return Counts(**sums)


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _classification(classes: Array, binary: bool) -> Measures:
    """Precision, recall and F1 are the positive class's, or the mean over the classes that occur."""
    actual, predicted, correct = classes.T.astype(float)
    rows, occurs = actual.sum(), actual > 0
    accuracy, by_chance = correct.sum() / rows, (actual * predicted).sum() / rows**2

    def per_class(part: Array, whole: Array) -> float | None:
        if binary:
            return _ratio(part[1], whole[1])
        return float((part / np.maximum(whole, 1))[actual + predicted > 0].mean())

    return {
        "accuracy": float(accuracy),
        "balanced_accuracy": float((correct[occurs] / actual[occurs]).mean()) if occurs.sum() > 1 else None,
        "precision": per_class(correct, predicted),
        "recall": per_class(correct, actual),
        "f1": per_class(2 * correct, actual + predicted),
        "kappa": _ratio(accuracy - by_chance, 1 - by_chance),
    }


def _ranking(negatives: Array, positives: Array) -> Measures:
    """ROC AUC and average precision, where the scores in one bin are a tie."""
    negatives, positives = negatives[::-1].astype(float), positives[::-1].astype(float)
    positives_above, negatives_above = positives.cumsum(), negatives.cumsum()
    precision = positives_above / np.maximum(positives_above + negatives_above, 1)
    return {
        "roc_auc": _ratio((negatives * (positives_above - positives / 2)).sum(), negatives.sum() * positives.sum()),
        "pr_auc": _ratio((positives * precision).sum(), positives.sum()),
    }


def _regression(counts: Counts) -> Measures:
    squared_error = counts.squared_error_sum or 0.0
    return {
        "mae": (counts.absolute_error_sum or 0.0) / counts.rows,
        "rmse": math.sqrt(squared_error / counts.rows),
        "r2": 1 - squared_error / counts.label_scatter if counts.label_scatter else None,
    }
