"""Online Newton steps: the gradient times the inverse of the curvature so far, with a matrix for each margin.

An example adds the loss's second derivative (Bercu, Godichon-Baggioni, Portier 2020) or, under logistic loss and where
that is more, its squared first derivative (Hazan, Agarwal, Kale 2007), which bounds the step after a confident mistake.
Old curvature fades, and the weights are not projected.
"""

from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner
from learners.contract import Example, learns, predicts
from learners.dense import add_multiple
from learners.linear.dense_weights import DenseWeights, meet, predict_dense
from learners.linear.losses import LOGISTIC, first_margin, to_derivatives
from learners.linear.sparse import Schedule, rate_at
from learners.recursive.covariance import Drift, absorb, project


class NewtonState(NamedTuple):
    line: DenseWeights
    inverses: Array
    """(margins, terms, terms)"""
    gradients: Array
    """(margins, terms) summed over this batch."""
    examples: Array
    work: Array
    """(terms,)"""
    schedule: Schedule
    drift: Drift


def newton_state(line: DenseWeights, schedule: Schedule, fading: float) -> NewtonState:
    margins, terms = line.weights.shape
    return NewtonState(
        line=line,
        inverses=np.zeros((margins, terms, terms)),
        gradients=np.zeros((margins, terms)),
        examples=np.zeros(1, np.int64),
        work=np.zeros(terms),
        schedule=schedule,
        drift=Drift(prior=1.0, forgetting=max(fading, 0.5), process_noise=0.0),
    )


@predicts(NewtonState)
def predict(state: NewtonState, example: Example, outputs: Array) -> None:
    predict_dense(state.line, example, outputs)


@learns(NewtonState)
def learn(state: NewtonState, example: Example, label: float, weight: float) -> None:
    if not meet(state.line, example, label):
        return
    state.examples[0] += 1
    objective, (terms, derivatives) = state.line.objective, state.line.work
    to_derivatives(objective, derivatives, label)
    for output in range(first_margin(objective), len(derivatives)):
        miss = abs(derivatives[output])
        curvature = miss * max(1 - miss, miss) if objective.loss == LOGISTIC else 1.0
        absorb(state.inverses[output], state.drift, terms, weight * curvature, state.work)
        add_multiple(state.gradients[output], weight * derivatives[output], terms)
        if state.examples[0] % state.schedule.batch_size == 0:
            _step(state, output)


@inner
def _step(state: NewtonState, output: int) -> None:
    if np.isfinite(project(state.inverses[output], state.gradients[output], state.work)):
        # The inverse has already been loosened for the next example.
        rate = rate_at(state.schedule, state.examples[0]) * state.drift.forgetting
        add_multiple(state.line.weights[output], -rate, state.work)
    state.gradients[output] = 0.0
