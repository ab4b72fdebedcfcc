"""From margins to probabilities, by one slope that is learned online (Platt 1999)."""

import math

import numpy as np

from learners.compiled import Array, inner, outlined
from learners.probability import largest_finite, sigmoid, softmax
from learners.scaling import LARGEST

_LOGARITHM, _SQUARED_GRADIENTS = range(2)
_RATE = 0.2
_FADING = 1 - 1e-4
_LIMIT = 5.0


def unit_slope() -> Array:
    """The slope's logarithm, and AdaGrad's sum for it."""
    return np.zeros(2)


@inner
def to_probabilities(margins: Array) -> None:
    if len(margins) == 2:
        margins[1] = sigmoid(margins[1] - margins[0])
        margins[0] = 1 - margins[1]
    else:
        softmax(margins)


@inner
def to_sloped_probabilities(slope: Array, margins: Array) -> None:
    factor = math.exp(slope[_LOGARITHM])
    for output in range(len(margins)):
        margins[output] *= factor
    to_probabilities(margins)


@outlined
def fit_slope(slope: Array, margins: Array, label: int) -> None:
    """Move the slope down the log loss of margins that were computed before their label was learned."""
    factor, largest = math.exp(slope[_LOGARITHM]), largest_finite(margins)
    total = expected = 0.0
    for margin in margins:
        odds = math.exp(factor * (margin - largest))
        total += odds
        expected += odds * margin
    gradient = factor * (expected / total - margins[label])
    if abs(gradient) <= LARGEST:
        slope[_SQUARED_GRADIENTS] = _FADING * slope[_SQUARED_GRADIENTS] + gradient * gradient
        step = _RATE * gradient / math.sqrt(slope[_SQUARED_GRADIENTS] + 1)
        slope[_LOGARITHM] = min(max(slope[_LOGARITHM] - step, -_LIMIT), _LIMIT)
