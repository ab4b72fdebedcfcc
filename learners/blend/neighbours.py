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
_RESCALE_EVERY = 256
_LANES = 64


class _Work(NamedTuple):
    row: Array
    points: Array
    """(numbers, memory): the remembered numbers, standardised and in single precision, which is far quicker."""
    plotted: Array
    """(1,): whether `points` is up to date."""
    distances: Array
    lanes: Array
    candidates: Array
    nearest: Array
    votes: Array


class NeighboursState(NamedTuple):
    memory: Memory
    scales: Array
    """(numbers, 2): the mean and the unit that distances are measured by for now."""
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
            points=np.zeros((shape.numbers, self.memory), np.float32),
            plotted=np.zeros(1, np.bool_),
            distances=np.zeros(self.memory, np.float32),
            lanes=np.zeros(max(_LANES, 3 * self.neighbours), np.float32),
            candidates=np.zeros(self.memory, np.uint32),
            nearest=np.zeros(self.neighbours + 1, np.uint32),
            votes=np.zeros(max(shape.classes, 1)),
        )
        memory = allocate_memory(shape, self.memory, self.scale, thins=True)
        return NeighboursState(memory, np.zeros((shape.numbers, 2)), np.ones(2), work)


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
    slot = remember(memory, example, state.work.row, label, weight, 1.0)
    for column in range(len(state.scales)):
        state.work.points[column, slot] = _point(state.scales, column, state.work.row[number_place(example, column)])
    if memory.seen[0] % min(1 + memory.seen[0] // 32, _RESCALE_EVERY) == 0:
        for column, scale in enumerate(example.scales):
            state.scales[column, 0], state.scales[column, 1] = scale["mean"], scale["inverse_deviation"] / _HALFWAY
        state.work.plotted[0] = False


@inner
def _point(scales: Array, column: int, value: float) -> np.float32:
    """A constant column sets nothing apart."""
    return np.float32((value - scales[column, 0]) * scales[column, 1] if scales[column, 1] else 0.0)


@inner
def _plot(state: NeighboursState, example: Example) -> None:
    for column in range(len(state.scales)):
        values = state.memory.features[number_place(example, column)]
        for slot in range(held(state.memory)):
            state.work.points[column, slot] = _point(state.scales, column, values[slot])
    state.work.plotted[0] = True


@inner
def _usual(memory: Memory, label: int) -> float:
    return float(memory.kind_counts[2 * label] / held(memory))


@outlined
def _vote(state: NeighboursState, example: Example) -> None:
    """The farthest of `nearest` only marks the distance at which a vote comes to nothing."""
    memory, votes = state.memory, state.work.votes
    distances, nearest = state.work.distances[: held(memory)], state.work.nearest[: held(memory)]
    if not state.work.plotted[0]:
        _plot(state, example)
    _measure(state, example, distances)
    _find_nearest(distances, state.work.candidates[: _shortlist(state.work, distances)], nearest)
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
    points, columns = state.work.points, example.columns
    for at in range(0, len(columns), 2):  # Two fractions share a division. An odd column out is both, and counts half.
        to = min(at + 1, len(columns) - 1)
        ones, one = points[columns[at]], _point(state.scales, columns[at], example.raw[at])
        others, other = points[columns[to]], _point(state.scales, columns[to], example.raw[to])
        share = np.float32(1.0 if to > at else 0.5)
        for slot in range(len(distances)):
            a, b = _apart(ones[slot], one), _apart(others[slot], other)
            above = a + b + a * b
            distances[slot] += share * (above + a * b) / (above + np.float32(1))
    for at, column in enumerate(example.text_columns):
        values, value = memory.features[text_place(example, column)], float(example.tokens[at])
        for slot in range(len(distances)):
            distances[slot] += 0.5 * (values[slot] != value)


@inner
def _apart(one: np.float32, other: np.float32) -> np.float32:
    """It adds `apart / (apart + 1)` to the distance."""
    apart = abs(one - other)
    return apart if apart < np.float32(1e15) else np.float32(1)


@inner
def _shortlist(work: _Work, distances: Array) -> int:
    """Deal the slots into lanes. A bound that the best of enough lanes meet is met by all of the nearest."""
    lanes, bound, found = work.lanes, np.float32(math.inf), 0
    lanes[:] = bound
    for start in range(0, len(distances), len(lanes)):
        dealt = distances[start : start + len(lanes)]
        for lane in range(len(dealt)):
            lanes[lane] = min(lanes[lane], dealt[lane])
    for best in lanes:
        within = 0
        for lane in range(len(lanes)):
            within += lanes[lane] <= best
        bound = min(bound, best if within >= len(work.nearest) else bound)
    for slot in range(len(distances)):
        work.candidates[np.uint64(found)] = slot
        found += distances[slot] <= bound
    return found


@inner
def _find_nearest(distances: Array, candidates: Array, nearest: Array) -> None:
    """Nearest first, by insertion."""
    for found, slot in enumerate(candidates):
        if found < len(nearest) or distances[slot] < distances[nearest[-1]]:
            at = min(found, len(nearest) - 1)
            while at and distances[nearest[at - 1]] > distances[slot]:
                nearest[at] = nearest[at - 1]
                at -= 1
            nearest[at] = slot
