"""A linear model, trained by stochastic gradient descent (Robbins, Monro 1951) or AdaGrad (Duchi et al. 2011).

An example is a list of terms: a bias, each standardised number, a presence term for each number that is sometimes
missing, and a 1 for each hashed string (Weinberger et al. 2009). Two classes share one margin. More classes get a
margin each: softmax under logistic loss, one against the rest under the others, where a slope that is learned online
turns margins into probabilities (Platt 1999).

Four departures keep it working untuned on an endless stream: AdaGrad's sums fade, so its steps never shrink to
nothing; the rate of the numbers' weights is divided by the root of how many numbers an example has; under squared
loss a plain gradient step stops at the label instead of overshooting it; and in regression, where a gradient grows
with the square of the features, an example whose standardised numbers are far out counts for less.
"""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from learners.compiled import Array, inner
from learners.contract import Example, Learner, Shape, learns, predicts, slot_of
from learners.probability import largest_finite, sigmoid, softmax
from learners.scaling import LARGEST

_LOGISTIC, _HINGE, _SQUARED = range(3)
_LOSSES = {"logistic": _LOGISTIC, "hinge": _HINGE, "squared": _SQUARED}
_DEFAULT_RATES = {"adagrad": 0.3, "sgd": 0.03}
_VALUE, _SQUARED_GRADIENTS = range(2)
_INITIAL_SUM = 1.0
_SLOPE_RATE = 0.2
_SLOPE_LIMIT = 4.0
_FAR_MEAN_SQUARE = 4.0


class LinearState(NamedTuple):
    """Each weight is a pair: its value, and AdaGrad's sum of its squared gradients."""

    bias: Array
    """(margins, 2)"""
    numbers: Array
    """(margins, numbers, 2)"""
    presence: Array
    """(margins, numbers, 2)"""
    hashed: Array
    """(2 ** hash_bits, 2), shared by all margins."""
    log_slope: Array
    """(2,)"""
    steps: Array
    """(1,)"""
    work: Array
    """(margins,)"""
    classes: int
    loss: int
    adagrad: bool
    limits_leverage: bool
    learning_rate: float
    decay: float
    l2: float
    fading: float


class Linear(Learner, frozen=True):
    loss: Literal["auto", "logistic", "hinge", "squared"] = "auto"
    optimizer: Literal["adagrad", "sgd"] = "adagrad"
    learning_rate: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    decay: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """Step t has the learning rate times t ** -decay."""
    l2: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    memory: Annotated[int, Meta(ge=0)] = 10_000
    """How many of a weight's updates AdaGrad remembers; 0 for all."""
    hash_bits: Annotated[int, Meta(ge=4, le=28)] = 18

    tunable = ("learning_rate", "decay", "l2", "memory")

    def check(self, task: str) -> None:
        if task == "regression" and self.loss not in ("auto", "squared"):
            raise ValueError('regression needs loss = "squared"')

    def allocate(self, shape: Shape) -> LinearState:
        margins = max(shape.classes, 1)
        return LinearState(
            bias=np.zeros((margins, 2)),
            numbers=np.zeros((margins, shape.numbers, 2)),
            presence=np.zeros((margins, shape.numbers, 2)),
            hashed=np.zeros((2**self.hash_bits if shape.texts else 0, 2)),
            log_slope=np.zeros(2),
            steps=np.zeros(1),
            work=np.zeros(margins),
            classes=shape.classes,
            loss=_LOSSES.get(self.loss, _LOGISTIC if shape.classes else _SQUARED),
            adagrad=self.optimizer == "adagrad",
            limits_leverage=self.scale and not shape.classes,
            learning_rate=float(self.learning_rate or _DEFAULT_RATES[self.optimizer]),
            decay=float(self.decay),
            l2=float(self.l2),
            fading=1 - 1 / self.memory if self.memory else 1.0,
        )


@predicts(LinearState)
def predict(state: LinearState, example: Example, outputs: Array) -> None:
    _margins(state, example, outputs[: len(state.work)])
    if state.classes:
        _to_probabilities(state, outputs)


@learns(LinearState)
def learn(state: LinearState, example: Example, label: float, weight: float) -> None:
    state.steps[0] += 1
    if state.limits_leverage:
        weight /= max(_mean_square(example.values) / _FAR_MEAN_SQUARE, 1.0)
    rate = state.learning_rate * (state.steps[0] ** -state.decay if state.decay else 1.0)
    if state.loss == _SQUARED and not state.adagrad:
        rate = min(rate, 1 / (weight * _squared_length_bound(example)))
    margins = state.work
    _margins(state, example, margins)
    if state.loss == _LOGISTIC:
        _to_probabilities(state, margins)
    for output in range(_first_margin(state), len(margins)):
        gradient = weight * _loss_gradient(state, margins[output], output, label)
        if gradient != 0 or state.l2:
            _descend(state, example, output, gradient, rate)
    if state.classes and state.loss != _LOGISTIC:
        _calibrate(state, margins, int(label))


@inner
def _loss_gradient(state: LinearState, output: float, label_of_output: int, label: float) -> float:
    """The loss's derivative by one margin. Under logistic loss `output` is already a probability."""
    if state.classes == 0:
        return output - label
    if state.loss == _LOGISTIC:
        return output - (label_of_output == label)
    sign = 1.0 if label_of_output == label else -1.0
    if state.loss == _HINGE:
        return -sign if sign * output < 1 else 0.0
    return output - sign


@inner
def _margins(state: LinearState, example: Example, margins: Array) -> None:
    margins[0] = 0.0
    for output in range(_first_margin(state), len(margins)):
        total = state.bias[output, _VALUE]
        for at, column in enumerate(example.columns):
            total += state.numbers[output, column, _VALUE] * example.values[at]
            if _sometimes_missing(example, column):
                total += state.presence[output, column, _VALUE] * _missing_share(example, column)
        for token in example.tokens:
            total += state.hashed[_slot(state, token, output), _VALUE]
        margins[output] = total


@inner
def _descend(state: LinearState, example: Example, output: int, gradient: float, rate: float) -> None:
    _update(state, state.bias[output], gradient, rate)
    number_rate = rate / math.sqrt(max(len(example.columns), 1))
    for at, column in enumerate(example.columns):
        _update(state, state.numbers[output, column], gradient * example.values[at], number_rate)
        if _sometimes_missing(example, column):
            _update(state, state.presence[output, column], gradient * _missing_share(example, column), number_rate)
    for token in example.tokens:
        _update(state, state.hashed[_slot(state, token, output)], gradient, rate)


@inner
def _update(state: LinearState, weight: Array, gradient: float, rate: float) -> None:
    if not abs(gradient) <= LARGEST:
        return  # Only unscaled values get here, and one overflow would stay in the weight for ever.
    if state.adagrad:
        weight[_SQUARED_GRADIENTS] = state.fading * weight[_SQUARED_GRADIENTS] + gradient * gradient
        rate /= math.sqrt(weight[_SQUARED_GRADIENTS] + _INITIAL_SUM)
    weight[_VALUE] -= rate * gradient
    if state.l2:
        weight[_VALUE] /= 1 + rate * state.l2


@inner
def _to_probabilities(state: LinearState, margins: Array) -> None:
    slope = math.exp(state.log_slope[_VALUE]) if state.loss != _LOGISTIC else 1.0
    if state.classes == 2:
        margins[1] = sigmoid(slope * margins[1])
        margins[0] = 1 - margins[1]
    else:
        for output in range(len(margins)):
            margins[output] *= slope
        softmax(margins)


@inner
def _calibrate(state: LinearState, margins: Array, label: int) -> None:
    """Move the slope down the log loss of margins that were computed before their label was learned."""
    slope, largest = math.exp(state.log_slope[_VALUE]), largest_finite(margins)
    total = expected = 0.0
    for margin in margins:
        odds = math.exp(slope * (margin - largest))
        total += odds
        expected += odds * margin
    gradient = slope * (expected / total - margins[label])
    if abs(gradient) <= LARGEST:
        state.log_slope[_SQUARED_GRADIENTS] = state.fading * state.log_slope[_SQUARED_GRADIENTS] + gradient * gradient
        step = _SLOPE_RATE * gradient / math.sqrt(state.log_slope[_SQUARED_GRADIENTS] + _INITIAL_SUM)
        state.log_slope[_VALUE] = min(max(state.log_slope[_VALUE] - step, -_SLOPE_LIMIT), _SLOPE_LIMIT)


@inner
def _first_margin(state: LinearState) -> int:
    """Until a third class appears the first keeps a margin of zero, which stays valid afterwards."""
    return 1 if 0 < state.classes <= 2 else 0


@inner
def _sometimes_missing(example: Example, column: int) -> bool:
    return bool(example.scales[column]["count"] < example.rows_seen)


@inner
def _missing_share(example: Example, column: int) -> float:
    """The presence term. It is near 1 for a rare column, and does not duplicate the bias for a usual one."""
    return float(1 - example.scales[column]["count"] / example.rows_seen)


@inner
def _mean_square(values: Array) -> float:
    total = 0.0
    for value in values:
        total += value * value
    return total / max(len(values), 1)


@inner
def _squared_length_bound(example: Example) -> float:
    total = 1.0 + len(example.tokens) ** 2
    for at, column in enumerate(example.columns):
        total += example.values[at] ** 2 + _missing_share(example, column) ** 2
    return total


@inner
def _slot(state: LinearState, token: int, output: int) -> int:
    return slot_of(token, output, len(state.hashed))
