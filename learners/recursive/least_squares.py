"""Recursive least squares on a vector of terms (Plackett 1950), for a value or for class indicators.

The covariance is in units of the noise's variance, which is estimated from the errors of the predictions.
"""

import math
from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner, outlined
from learners.contract import Example
from learners.dense import add_multiple, dot, fill_dense
from learners.recursive.covariance import Drift, absorb, project
from learners.scaling import LARGEST
from learners.slope import fit_slope, to_sloped_probabilities, unit_slope

_NOISE_MEMORY = 1000
_VARIANCE, _ROWS = range(2)


class _Work(NamedTuple):
    terms: Array
    gain: Array
    outputs: Array


class LeastSquares(NamedTuple):
    weights: Array
    """(outputs, terms)"""
    covariance: Array
    """(terms, terms)"""
    noise: Array
    """Its variance, and the rows behind that."""
    slope: Array
    work: _Work
    prior: float
    forgetting: float
    process_noise: float
    classifies: bool


def least_squares(terms: int, classes: int, ridge: float, forgetting: float, process_noise: float = 0) -> LeastSquares:
    outputs = max(classes, 1)
    return LeastSquares(
        weights=np.zeros((outputs, terms)),
        covariance=np.zeros((terms, terms)),
        noise=np.zeros(2),
        slope=unit_slope(),
        work=_Work(np.zeros(terms), np.zeros(terms), np.zeros(outputs)),
        prior=1 / ridge,
        forgetting=float(forgetting),
        process_noise=float(process_noise),
        classifies=classes > 0,
    )


@inner
def fill_terms(example: Example, terms: Array) -> None:
    """A bias, and after it the dense vector."""
    terms[0] = 1.0
    fill_dense(example, terms[1:])


@inner
def multiply(weights: Array, terms: Array, outputs: Array) -> None:
    for output in range(len(weights)):
        outputs[output] = dot(weights[output], terms)


@inner
def estimate(fit: LeastSquares, outputs: Array) -> None:
    """Predict from `fit.work.terms`."""
    multiply(fit.weights, fit.work.terms, outputs)
    if fit.classifies:
        to_sloped_probabilities(fit.slope, outputs)


@inner
def deviation(fit: LeastSquares) -> float:
    """Of the label around that prediction. NaN until an error has been seen."""
    variance = fit.noise[_VARIANCE] * (1 + project(fit.covariance, fit.work.terms, fit.work.gain))
    return math.sqrt(variance) if 0 < variance < math.inf else math.nan


@outlined
def update(fit: LeastSquares, label: float, weight: float) -> None:
    """Learn from `fit.work.terms`."""
    terms, gain, outputs = fit.work
    multiply(fit.weights, terms, outputs)
    spread = absorb(fit.covariance, Drift(fit.prior, fit.forgetting, fit.process_noise), terms, weight, gain)
    for output in range(len(outputs)):
        error = (1.0 * (output == label) if fit.classifies else label) - outputs[output]
        if abs(error) <= LARGEST:
            add_multiple(fit.weights[output], error, gain)
    if fit.classifies:
        fit_slope(fit.slope, outputs, int(label))
        return
    square = (label - outputs[0]) ** 2 / (1 + spread)
    if square < math.inf:
        fit.noise[_ROWS] = min(fit.noise[_ROWS] + 1, _NOISE_MEMORY)
        fit.noise[_VARIANCE] += (square - fit.noise[_VARIANCE]) / fit.noise[_ROWS]
