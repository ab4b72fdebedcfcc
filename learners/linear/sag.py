"""Stochastic average gradient (Le Roux, Schmidt, Bach 2012), over a window of the latest examples.

Each example replaces the window's oldest, and renews the stored gradient of another that is drawn at random. A step
follows the mean of the stored gradients, at the learning rate over the window's largest curvature bound.
"""

from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner, outlined
from learners.contract import Example, learns, predicts
from learners.dense import add_multiple, dot
from learners.linear.dense_weights import DenseWeights, meet, predict_dense
from learners.linear.losses import LOGISTIC, to_derivatives
from learners.linear.sparse import Schedule, rate_at
from learners.randomness import below, generator
from learners.recursive.least_squares import multiply


class AverageState(NamedTuple):
    line: DenseWeights
    terms: Array
    """(window, terms)"""
    labels: Array
    importances: Array
    """(window,) the examples' weights."""
    derivatives: Array
    """(window, margins), weighted. Times the terms, they are the stored gradients."""
    total: Array
    """(margins, terms) the sum of those gradients."""
    longest: Array
    """(1,) the largest weighted squared length of an example."""
    examples: Array
    random: Array
    schedule: Schedule
    l2: float


def average_state(line: DenseWeights, window: int, schedule: Schedule, l2: float) -> AverageState:
    margins, terms = line.weights.shape
    return AverageState(
        line=line,
        terms=np.zeros((window, terms)),
        labels=np.zeros(window),
        importances=np.zeros(window),
        derivatives=np.zeros((window, margins)),
        total=np.zeros((margins, terms)),
        longest=np.zeros(1),
        examples=np.zeros(1, np.int64),
        random=generator(0),
        schedule=schedule,
        l2=l2,
    )


@predicts(AverageState)
def predict(state: AverageState, example: Example, outputs: Array) -> None:
    predict_dense(state.line, example, outputs)


@learns(AverageState)
def learn(state: AverageState, example: Example, label: float, weight: float) -> None:
    if not meet(state.line, example, label):
        return
    newest = state.examples[0] % len(state.labels)
    state.examples[0] += 1
    held = min(state.examples[0], len(state.labels))
    _replace(state, newest, label, weight)
    _renew(state, newest)
    _renew(state, below(state.random, held))
    if newest == len(state.labels) - 1:
        _recount(state)
    if state.examples[0] % state.schedule.batch_size == 0:
        _step(state, held)


@inner
def _replace(state: AverageState, row: int, label: float, weight: float) -> None:
    _count(state, row, -1.0)
    state.terms[row] = state.derivatives[row] = 0.0
    add_multiple(state.terms[row], 1.0, state.line.work.terms)
    state.labels[row], state.importances[row] = label, weight
    state.longest[0] = max(state.longest[0], _length(state, row))


@outlined
def _renew(state: AverageState, row: int) -> None:
    margins = state.line.work.margins
    multiply(state.line.weights, state.terms[row], margins)
    to_derivatives(state.line.objective, margins, state.labels[row])
    for output in range(len(margins)):
        derivative = state.importances[row] * margins[output]
        add_multiple(state.total[output], derivative - state.derivatives[row, output], state.terms[row])
        state.derivatives[row, output] = derivative


@inner
def _recount(state: AverageState) -> None:
    """Once a window, so that neither rounding nor an example that has left stays in the totals."""
    state.total[:] = state.longest[0] = 0.0
    for row in range(len(state.labels)):
        _count(state, row, 1.0)
        state.longest[0] = max(state.longest[0], _length(state, row))


@inner
def _step(state: AverageState, held: int) -> None:
    curvature = state.longest[0] * (0.25 if state.line.objective.loss == LOGISTIC else 1.0)
    rate = rate_at(state.schedule, state.examples[0]) / curvature
    for output, weights in enumerate(state.line.weights):
        for at in range(len(weights)):
            moved = (weights[at] - rate / held * state.total[output, at]) / (1 + rate * state.l2)
            weights[at] = moved if np.isfinite(moved) else weights[at]


@inner
def _count(state: AverageState, row: int, sign: float) -> None:
    for output in range(len(state.total)):
        add_multiple(state.total[output], sign * state.derivatives[row, output], state.terms[row])


@inner
def _length(state: AverageState, row: int) -> float:
    return float(state.importances[row] * dot(state.terms[row], state.terms[row]))
