"""Follow the leader (Kalai, Vempala 2005) for hinge loss, among the weights of length at most 1.

The leader has a closed form where the loss is linear, so the hinge's flat part is left out: it is the direction of the
sum of the signed examples, in which old ones fade. Under squared loss the leader is `learners.recursive.rls`.
"""

import math
from typing import NamedTuple

from learners.compiled import Array
from learners.contract import Example, learns, predicts
from learners.dense import dot
from learners.linear.dense_weights import DenseWeights, meet, predict_dense
from learners.linear.losses import first_margin


class LeaderState(NamedTuple):
    line: DenseWeights
    sums: Array
    """(margins, terms)"""
    fading: float


@predicts(LeaderState)
def predict(state: LeaderState, example: Example, outputs: Array) -> None:
    predict_dense(state.line, example, outputs)


@learns(LeaderState)
def learn(state: LeaderState, example: Example, label: float, weight: float) -> None:
    if not meet(state.line, example, label):
        return
    for output in range(first_margin(state.line.objective), len(state.sums)):
        sums, signed = state.sums[output], weight if output == label else -weight
        for at, term in enumerate(state.line.work.terms):
            sums[at] = state.fading * sums[at] + signed * term
        length = math.sqrt(dot(sums, sums))
        for at in range(len(sums)):
            state.line.weights[output, at] = sums[at] / length if length else 0.0
