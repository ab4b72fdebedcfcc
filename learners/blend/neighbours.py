"""The distance-weighted vote of the nearest of the latest examples (Dudani 1976).

The distance is a sum over the features, to which each adds less than 1 however far apart its values are, so that no one
feature decides. A vote of so few is overconfident: it is drawn toward the classes' usual shares, until earlier
winners would have been right as often as they claimed.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from learners.blend.memory import Memory, allocate_memory, held, remember, standard_units
from learners.blend.rows import fill_row, number_place, places_of, text_place
from learners.compiled import Array, inner, outlined
from learners.contract import Example, Learner, Shape, learns, predicts

_HALFWAY = 2.0
"""Numbers this many deviations apart add a half, as does a missing value or another string."""
_CALIBRATE_EVERY = 8
_CALIBRATION_MEMORY = 1000


class _Work(NamedTuple):
    row: Array
    distances: Array
    nearest: Array
    votes: Array


class NeighboursState(NamedTuple):
    memory: Memory
    trust: Array
    """(2,): the numerator and the denominator of the vote's share."""
    work: _Work


class Neighbours(Learner, frozen=True):
    neighbours: Annotated[int, Meta(ge=1, le=1000)] = 20
    memory: Annotated[int, Meta(ge=16, le=10**7)] = 2000

    tasks = ("binary", "multiclass")
    tunable = ("neighbours",)

    def allocate(self, shape: Shape) -> NeighboursState:
        work = _Work(
            row=np.zeros(places_of(shape)),
            distances=np.zeros(self.memory, np.float32),
            nearest=np.zeros(self.neighbours + 1, np.int64),
            votes=np.zeros(max(shape.classes, 1)),
        )
        return NeighboursState(allocate_memory(shape, self.memory, self.scale, thins=True), np.ones(2), work)


@predicts(NeighboursState)
def predict(state: NeighboursState, example: Example, outputs: Array) -> None:
    _vote(state, example)
    trust = min(max(state.trust[0] / max(state.trust[1], 1.0), 0.5), 1.0)
    for at, vote in enumerate(state.work.votes):
        outputs[at] = trust * vote + (1 - trust) * _usual(state.memory, at) if state.memory.classes else vote


@learns(NeighboursState)
def learn(state: NeighboursState, example: Example, label: float, weight: float) -> None:
    memory = state.memory
    if memory.classes and memory.seen[0] % _CALIBRATE_EVERY == 1:
        _vote(state, example)
        for at in range(len(state.trust)):
            state.trust[at] += (1 - state.trust[at]) / _CALIBRATION_MEMORY
        winner = int(state.work.votes.argmax())
        state.trust[0] += (winner == label) - _usual(memory, winner)
        state.trust[1] += state.work.votes[winner] - _usual(memory, winner)
    fill_row(example, state.work.row)
    remember(memory, example, state.work.row, label, weight, 1.0)


@inner
def _usual(memory: Memory, label: int) -> float:
    return float(memory.kind_counts[2 * label] / held(memory))


@outlined
def _vote(state: NeighboursState, example: Example) -> None:
    """The farthest of `nearest` only marks the distance at which a vote comes to nothing."""
    memory, votes = state.memory, state.work.votes
    distances, nearest = state.work.distances[: held(memory)], state.work.nearest[: held(memory)]
    _measure(state, example, distances)
    _find_nearest(distances, nearest)
    votes[:] = total = 0.0
    for slot in nearest:
        vote = memory.weights[slot] * (1.0001 - (distances[slot] + 1e-9) / (distances[nearest[-1]] + 1e-9)) ** 3
        if memory.classes:
            votes[int(memory.labels[slot])] += vote
        else:
            votes[0] += vote * standard_units(example, memory.labels[slot], memory.scaled)
        total += vote
    for at in range(len(votes)):
        votes[at] /= total


@inner
def _measure(state: NeighboursState, example: Example, distances: Array) -> None:
    memory = state.memory
    distances[:] = 0.0
    for at, column in enumerate(example.columns):
        unit = example.scales[column]["inverse_deviation"] / _HALFWAY
        if unit > 0:
            values, value = memory.features[number_place(example, column)], example.raw[at]
            for slot in range(len(distances)):
                apart = np.float32(abs(values[slot] - value) * unit)  # Division is far quicker in single precision.
                apart = apart / (apart + np.float32(1))
                distances[slot] += np.float32(0.5) if math.isnan(apart) else apart
    for at, column in enumerate(example.text_columns):
        values, value = memory.features[text_place(example, column)], float(example.tokens[at])
        for slot in range(len(distances)):
            distances[slot] += 0.5 * (values[slot] != value)


@inner
def _find_nearest(distances: Array, nearest: Array) -> None:
    """Nearest first, by insertion."""
    found, bound = 0, math.inf
    for slot in range(len(distances)):
        if distances[slot] < bound:
            at = min(found, len(nearest) - 1)
            while at and distances[nearest[at - 1]] > distances[slot]:
                nearest[at] = nearest[at - 1]
                at -= 1
            nearest[at], found = slot, found + 1
            if found >= len(nearest):
                bound = distances[nearest[-1]]
