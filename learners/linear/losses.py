"""The losses of a linear model, and what its margins mean under each.

Two classes share one margin. More classes get a margin each: softmax under logistic loss, and one against the rest
under the others, where a learned slope turns margins into probabilities.
"""

from typing import NamedTuple

from learners.compiled import Array, inner
from learners.slope import fit_slope, to_probabilities, to_sloped_probabilities

LOGISTIC, HINGE, SQUARED = range(3)


class Objective(NamedTuple):
    slope: Array
    loss: int
    classes: int


@inner
def first_margin(objective: Objective) -> int:
    """Until a third class appears the first keeps a margin of zero, which stays valid afterwards."""
    return 1 if 0 < objective.classes <= 2 else 0


@inner
def to_outputs(objective: Objective, margins: Array) -> None:
    if objective.loss == LOGISTIC:
        to_probabilities(margins)
    elif objective.classes:
        to_sloped_probabilities(objective.slope, margins)


@inner
def calibrate(objective: Objective, margins: Array, label: float) -> None:
    if objective.classes and objective.loss != LOGISTIC:
        fit_slope(objective.slope, margins, int(label))


@inner
def to_derivatives(objective: Objective, margins: Array, label: float) -> None:
    """Replace each margin with the loss's derivative by it."""
    if objective.classes == 0:
        margins[0] -= label
    elif objective.loss == LOGISTIC:
        to_probabilities(margins)
        margins[int(label)] -= 1
    else:
        for output in range(len(margins)):
            sign = 1.0 if output == label else -1.0
            if objective.loss == HINGE:
                margins[output] = -sign if sign * margins[output] < 1 else 0.0
            else:
                margins[output] -= sign
    if first_margin(objective):
        margins[0] = 0.0
