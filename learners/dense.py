"""An example as one vector of fixed places, for learners that measure distances or split on coordinates."""

from learners.compiled import Array, inner, reduction
from learners.contract import TEXT_WIDTH, Example

_TEXT_SIZE = TEXT_WIDTH**-0.5
"""Two different strings are then as far apart, on average, as two values of a standardised number."""


@inner
def fill_dense(example: Example, vector: Array) -> None:
    """Write `Shape.width` places. A missing feature is zeros, and a string is a code of signs taken from its hash."""
    vector[:] = 0
    for at, column in enumerate(example.columns):
        vector[example.number_places[column]] = example.values[at]
    for at, column in enumerate(example.text_columns):
        for bit in range(TEXT_WIDTH):
            vector[example.text_places[column] + bit] += _TEXT_SIZE if example.tokens[at] >> bit & 1 else -_TEXT_SIZE


@inner
def add_multiple(vector: Array, factor: float, other: Array) -> None:
    """To as much of `vector` as `other` covers."""
    for at in range(len(other)):
        vector[at] += factor * other[at]


@reduction
def dot(left: Array, right: Array) -> float:
    total = 0.0
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@reduction
def squared_distance(left: Array, right: Array) -> float:
    total = 0.0
    for at in range(len(left)):
        total += (left[at] - right[at]) ** 2
    return total
