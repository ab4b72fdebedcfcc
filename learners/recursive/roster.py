"""The users or the items of a factor model, in a table of fixed size that drops those unseen for longest."""

from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner
from learners.contract import Example
from learners.randomness import scrambled

ABSENT = -1
_WAYS = 16
"""An id can lie in this many places."""


class Roster(NamedTuple):
    ids: Array
    """(places,) numbers or tokens."""
    first_seen: Array
    """(places,) counted in ratings from 1; 0 in a free place."""
    last_seen: Array
    weights: Array
    """(places,) of the ratings behind each bias."""
    biases: Array
    basis: Array
    """(places, rank) singular vectors, as of the last refresh."""
    factors: Array
    """(places, rank) the same, with later ratings folded in."""
    name: int


def roster(size: int, rank: int, name: int) -> Roster:
    return Roster(
        ids=np.zeros(size),
        first_seen=np.zeros(size, np.int64),
        last_seen=np.zeros(size, np.int64),
        weights=np.zeros(size),
        biases=np.zeros(size),
        basis=np.zeros((size, rank)),
        factors=np.zeros((size, rank)),
        name=name,
    )


@inner
def find(table: Roster, example: Example) -> int:
    """The place of the example's user or item, or ABSENT."""
    wanted = _id_in(example, table.name)
    for way in range(_WAYS):
        place = _place(table, wanted, way)
        if table.first_seen[place] and table.ids[place] == wanted:
            return place
    return ABSENT


@inner
def enrol(table: Roster, example: Example, now: int) -> int:
    """Like `find`, but a new id is given a place."""
    wanted, place = _id_in(example, table.name), find(table, example)
    if np.isnan(wanted):
        return ABSENT
    if place == ABSENT:
        place = _place(table, wanted, 0)
        for way in range(1, _WAYS):
            other = _place(table, wanted, way)
            if table.last_seen[other] < table.last_seen[place]:
                place = other
        table.ids[place], table.first_seen[place] = wanted, now
        table.weights[place] = table.biases[place] = table.basis[place] = table.factors[place] = 0.0
    table.last_seen[place] = now
    return place


@inner
def _id_in(example: Example, name: int) -> float:
    for entry in example.named:
        if entry["name"] == name:
            return float(entry["exact"] + 0.0)  # -0.0 becomes 0.0
    return np.nan


@inner
def _place(table: Roster, wanted: float, way: int) -> int:
    return (scrambled(np.float64(wanted).view(np.uint64)) + way) % len(table.ids)
