"""An additive model (Hastie, Tibshirani 1986): a broken line for each number, trained by AdaGrad (Duchi et al. 2011).

A number is measured against its last few hundred values, so "high for these days" keeps its meaning when the level
moves. That hides the level itself, and strings are not seen at all, so this serves only beside other members.
"""

import math
from typing import NamedTuple

import numpy as np

from learners.blend.stack import Lesson, net_error
from learners.compiled import Array, inner, outlined
from learners.contract import Example, Learner, Shape, learns, predicts
from learners.probability import softmax
from learners.scaling import DEVIATIONS

_LEVEL = np.dtype([("count", "<f8"), ("mean", "<f8"), ("variance", "<f8"), ("inverse_deviation", "<f8")])
_LEVEL_MEMORY = 500
_LEAST_VARIANCE = 1e-4
_KNOTS = 17
_KNOTS_PER_DEVIATION = 2
_FADING = 1 - 1e-4
_RATE = 0.55
"""Divided by the root of the number of features, whose steps add up."""


class CurvesState(NamedTuple):
    levels: Array
    knots: Array
    """(1 + numbers * knots, 1 + outputs): a sum of squared gradients, then a height per output. Row 0 is the bias."""
    work: Array
    """(outputs,)"""
    classes: int


class Curves(Learner, frozen=True):
    def allocate(self, shape: Shape) -> CurvesState:
        outputs = max(shape.classes, 1)
        knots = np.zeros((1 + shape.numbers * _KNOTS, 1 + outputs))
        return CurvesState(np.zeros(shape.numbers, _LEVEL), knots, np.zeros(outputs), shape.classes)


@predicts(CurvesState)
def predict(state: CurvesState, example: Example, outputs: Array) -> None:
    _add_up(state, example, outputs[: len(state.work)])


@learns(CurvesState)
def learn(state: CurvesState, example: Example, label: float, weight: float) -> None:
    for at, column in enumerate(example.columns):
        _follow(state.levels[column], _limited(example.values[at]))
    errors, squares = state.work, 0.0
    _add_up(state, example, errors)
    lesson = Lesson(label, weight, example.retracted, example.retracted_weight)
    reach = DEVIATIONS * (weight + example.retracted_weight)
    for output in range(len(errors)):
        errors[output] = min(max(net_error(lesson, errors[output], output, state.classes), -reach), reach)
        squares += errors[output] ** 2
    rate = _RATE / math.sqrt(max(len(example.columns), 1))
    _descend(state.knots[0], errors, squares, 1.0, rate)
    for at, column in enumerate(example.columns):
        knot, beyond = _locate(state.levels, column, example.values[at])
        _descend(state.knots[knot], errors, squares, 1 - beyond, rate)
        _descend(state.knots[knot + 1], errors, squares, beyond, rate)


@inner
def _limited(value: float) -> float:
    """Without scaling, a value can be anything."""
    return min(max(value, -DEVIATIONS), DEVIATIONS)


@inner
def _follow(level: np.void, value: float) -> None:
    level["count"] = min(level["count"] + 1, _LEVEL_MEMORY)
    share, difference = 1 / level["count"], value - level["mean"]
    level["mean"] += share * difference
    level["variance"] = (1 - share) * (level["variance"] + share * difference * difference)
    level["inverse_deviation"] = 1 / math.sqrt(level["variance"] + _LEAST_VARIANCE)


@inner
def _locate(levels: Array, column: int, value: float) -> tuple[int, float]:
    """The knot below a value, and how far the value is on the way to the next."""
    deviations = (_limited(value) - levels[column]["mean"]) * levels[column]["inverse_deviation"]
    place = min(max(deviations * _KNOTS_PER_DEVIATION + _KNOTS // 2, 0.0), _KNOTS - 1.0)
    knot = min(int(place), _KNOTS - 2)
    return 1 + column * _KNOTS + knot, place - knot


@outlined
def _add_up(state: CurvesState, example: Example, outputs: Array) -> None:
    for output in range(len(outputs)):
        outputs[output] = state.knots[0, 1 + output]
    for at, column in enumerate(example.columns):
        knot, beyond = _locate(state.levels, column, example.values[at])
        below, above = state.knots[knot, 1:], state.knots[knot + 1, 1:]
        for output in range(len(outputs)):
            outputs[output] += below[output] + beyond * (above[output] - below[output])
    if state.classes:
        softmax(outputs)


@inner
def _descend(knot: Array, errors: Array, squares: float, share: float, rate: float) -> None:
    knot[0] = _FADING * knot[0] + share * share * squares
    step = rate * share / math.sqrt(knot[0] + 1)
    for output, error in enumerate(errors):
        knot[1 + output] -= step * error
