"""From margins to probabilities, and from those to the bins of a histogram."""

import math

from learners.compiled import Array, inner


@inner
def sigmoid(margin: float) -> float:
    small = math.exp(-abs(margin))
    return 1 / (1 + small) if margin >= 0 else small / (1 + small)


@inner
def softmax(scores: Array) -> None:
    """In place. Where no score is finite, as after an overflow, all classes are equally likely."""
    largest, total = largest_finite(scores), 0.0
    for at in range(len(scores)):
        scores[at] = math.exp(scores[at] - largest) if math.isfinite(scores[at]) else 0.0
        total += scores[at]
    for at in range(len(scores)):
        scores[at] = scores[at] / total if total else 1 / len(scores)


@inner
def largest_finite(scores: Array) -> float:
    largest = -math.inf
    for score in scores:
        if math.isfinite(score):
            largest = max(largest, score)
    return largest


@inner
def bin_of(score: float, bins: int, stretch: float, lowest: float, highest: float) -> int:
    """Among even steps of asinh(stretch * logit(score)), from `lowest` to `highest`."""
    if not 0 < score < 1:
        return bins - 1 if score >= 1 else 0
    return int((math.asinh(stretch * math.log(score / (1 - score))) - lowest) * (bins / (highest - lowest)))
