"""The optimizers that move each weight by its own gradient. A weight is a few cells: its value, then its rule's memory.

SGD (Robbins, Monro 1951), momentum (Polyak 1964), Nesterov's momentum (in the form of Bengio et al. 2013), AdaGrad
(Duchi et al. 2011), Adadelta (Zeiler 2012) and FTRL-Proximal (McMahan et al. 2013). The sums of squares of AdaGrad and
FTRL fade, so that their steps never shrink to nothing.
"""

import math
from typing import NamedTuple

from learners.compiled import Array, inner
from learners.scaling import LARGEST

ADAGRAD, SGD, MOMENTUM, NESTEROV, ADADELTA, FTRL = range(6)
CELLS = {ADAGRAD: 2, SGD: 1, MOMENTUM: 2, NESTEROV: 2, ADADELTA: 3, FTRL: 4}
VALUE = 0
_SQUARES = _VELOCITY = 1
_SQUARED_STEPS = _PULL = 2
_STIFFNESS = 3
_ADADELTA_FADING = 0.95
_ADADELTA_FLOOR = 1e-4


class Rule(NamedTuple):
    kind: int
    fading: float
    momentum: float
    l1: float
    l2: float


@inner
def move(rule: Rule, weight: Array, gradient: float, rate: float) -> None:
    if not abs(gradient) <= LARGEST:
        return  # Only unscaled values get here, and one overflow would stay in the weight for ever.
    if rule.kind == FTRL:
        _follow_regularised_leader(rule, weight, gradient, rate)
        return
    if rule.kind == ADAGRAD:
        weight[_SQUARES], rate = _adagrad(weight[_SQUARES], gradient, rate, rule.fading)
    elif rule.kind == ADADELTA:
        rate *= _adadelta(weight, gradient)
    elif rule.kind != SGD:
        velocity = weight[_VELOCITY] = rule.momentum * weight[_VELOCITY] + gradient
        gradient = gradient + rule.momentum * velocity if rule.kind == NESTEROV else velocity
    weight[VALUE] -= rate * gradient
    if rule.l2:
        weight[VALUE] /= 1 + rate * rule.l2


@inner
def move_row_by_adagrad(weights: Array, values: Array, derivative: float, rate: float, fading: float) -> None:
    """`move` without l2 for (cells, n) weights, in a loop that the compiler can vectorise."""
    row, squares = weights[VALUE], weights[_SQUARES]
    for at in range(len(values)):
        gradient = derivative * values[at]
        gradient = gradient if abs(gradient) <= LARGEST else 0.0
        squares[at], own_rate = _adagrad(squares[at], gradient, rate, fading)
        row[at] -= own_rate * gradient


@inner
def _adagrad(squares: float, gradient: float, rate: float, fading: float) -> tuple[float, float]:
    squares = fading * squares + gradient * gradient
    return squares, rate / math.sqrt(squares + 1)


@inner
def _adadelta(weight: Array, gradient: float) -> float:
    weight[_SQUARES] += (1 - _ADADELTA_FADING) * (gradient * gradient - weight[_SQUARES])
    rate = math.sqrt((weight[_SQUARED_STEPS] + _ADADELTA_FLOOR) / (weight[_SQUARES] + _ADADELTA_FLOOR))
    weight[_SQUARED_STEPS] += (1 - _ADADELTA_FADING) * ((rate * gradient) ** 2 - weight[_SQUARED_STEPS])
    return rate


@inner
def _follow_regularised_leader(rule: Rule, weight: Array, gradient: float, rate: float) -> None:
    """The pull is the paper's z. The stiffness, one over the weight's rate, is kept because `rate` can change."""
    weight[_SQUARES] = rule.fading * weight[_SQUARES] + gradient * gradient
    stiffness = (1 + math.sqrt(weight[_SQUARES])) / rate
    weight[_PULL] += gradient - (stiffness - weight[_STIFFNESS]) * weight[VALUE]
    weight[_STIFFNESS] = stiffness
    weight[VALUE] = -math.copysign(max(abs(weight[_PULL]) - rule.l1, 0.0), weight[_PULL]) / (stiffness + rule.l2)
