"""Online sequential extreme learning machine (Liang et al. 2006): random sigmoid units, then recursive least squares.

It learns one by one, which gives the same weights as the paper's update by chunks. Departures: a ridge takes the place
of the first batch, the output has a bias and forgets slowly, and the sigmoid is centred on zero. A column's weights are
drawn when it arrives, at a size that suits the number of columns by then, and never change.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from learners.compiled import Array, inner, outlined
from learners.contract import Example, Learner, Shape, learns, predicts
from learners.dense import add_multiple
from learners.probability import sigmoid
from learners.randomness import generator, normal
from learners.recursive.least_squares import LeastSquares, estimate, fill_terms, least_squares, update
from learners.recursive.rls import Forgetting, Ridge


class MachineState(NamedTuple):
    layer: Array
    """(1 + width, hidden): the units' biases, and then each place's weights."""
    drawn: Array
    """(1,) rows of `layer`."""
    random: Array
    fit: LeastSquares
    work: Array
    """(1 + width,)"""
    bias_size: float
    weight_size: float


class ExtremeLearningMachine(Learner, frozen=True):
    hidden: Annotated[int, Meta(ge=1, le=10_000)] = 500
    gain: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    """The deviation of a unit's input. By default classes get sharp units, unless there are many features."""
    ridge: Ridge = 0.3
    forgetting: Forgetting = 0.99999
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0

    tunable = ("forgetting",)

    def allocate(self, shape: Shape) -> MachineState:
        columns = max(shape.numbers + shape.texts, 1)
        gain = self.gain or (min(max(18 / math.sqrt(columns), 1), 5) if shape.classes else 1.5)
        return MachineState(
            layer=np.zeros((1 + shape.width, self.hidden)),
            drawn=np.zeros(1, np.int64),
            random=generator(self.seed),
            fit=least_squares(1 + self.hidden, shape.classes, self.ridge, self.forgetting),
            work=np.zeros(1 + shape.width),
            bias_size=float(gain) if self.scale else 1.0,
            weight_size=gain / math.sqrt(columns),
        )


@predicts(MachineState)
def predict(state: MachineState, example: Example, outputs: Array) -> None:
    fill_terms(example, state.work)
    _activate(state.layer, state.work, state.fit.work.terms)
    estimate(state.fit, outputs)


@learns(MachineState)
def learn(state: MachineState, example: Example, label: float, weight: float) -> None:
    _draw_new_rows(state)
    fill_terms(example, state.work)
    _activate(state.layer, state.work, state.fit.work.terms)
    update(state.fit, label, weight)


@inner
def _draw_new_rows(state: MachineState) -> None:
    for row in range(state.drawn[0], len(state.layer)):
        for unit in range(state.layer.shape[1]):
            state.layer[row, unit] = normal(state.random) * (state.weight_size if row else state.bias_size)
    state.drawn[0] = len(state.layer)


@outlined
def _activate(layer: Array, inputs: Array, terms: Array) -> None:
    units = terms[1:]
    terms[0], units[:] = 1.0, 0.0
    for row in range(len(inputs)):
        if inputs[row]:
            add_multiple(units, inputs[row], layer[row])
    for unit in range(len(units)):
        units[unit] = 2 * sigmoid(units[unit]) - 1
