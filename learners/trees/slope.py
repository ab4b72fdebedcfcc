"""Probabilities as the softmax of scores times a slope, which is learned online (Platt 1999)."""

import math

from learners.compiled import Array, inner
from learners.probability import largest_finite, softmax

_RATE, _LIMIT, _FADING = 0.2, 4.0, 0.9999


@inner
def apply_slope(slope: Array, scores: Array) -> None:
    """In place. `slope` holds its logarithm, and AdaGrad's sum of squared gradients."""
    factor = math.exp(slope[0])
    for label in range(len(scores)):
        scores[label] *= factor
    softmax(scores)


@inner
def learn_slope(slope: Array, scores: Array, label: int) -> None:
    """Move down the log loss of finite scores that were computed before their label was learned."""
    factor, largest, total, expected = math.exp(slope[0]), largest_finite(scores), 0.0, 0.0
    for score in scores:
        odds = math.exp(factor * (score - largest))
        total, expected = total + odds, expected + odds * score
    gradient = factor * (expected / total - scores[label])
    slope[1] = _FADING * slope[1] + gradient * gradient
    slope[0] = min(max(slope[0] - _RATE * gradient / math.sqrt(slope[1] + 1), -_LIMIT), _LIMIT)
