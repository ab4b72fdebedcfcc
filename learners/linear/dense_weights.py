"""What the optimizers share that move all weights at once. Their terms are a bias and the dense vector."""

from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner
from learners.contract import Example, Shape
from learners.dense import dot
from learners.linear.losses import Objective, calibrate, to_outputs
from learners.recursive.least_squares import fill_terms, multiply
from learners.scaling import LARGEST


class _Work(NamedTuple):
    terms: Array
    margins: Array


class DenseWeights(NamedTuple):
    weights: Array
    """(margins, 1 + width)"""
    objective: Objective
    work: _Work


def dense_weights(shape: Shape, objective: Objective) -> DenseWeights:
    margins, terms = max(shape.classes, 1), 1 + shape.width
    return DenseWeights(np.zeros((margins, terms)), objective, _Work(np.zeros(terms), np.zeros(margins)))


@inner
def predict_dense(line: DenseWeights, example: Example, outputs: Array) -> None:
    fill_terms(example, line.work.terms)
    multiply(line.weights, line.work.terms, outputs)
    to_outputs(line.objective, outputs)


@inner
def meet(line: DenseWeights, example: Example, label: float) -> bool:
    """Fill `line.work` for a labelled example. False if it is so large that learning it would overflow."""
    terms, margins = line.work
    fill_terms(example, terms)
    multiply(line.weights, terms, margins)
    calibrate(line.objective, margins, label)
    return dot(terms, terms) <= LARGEST
