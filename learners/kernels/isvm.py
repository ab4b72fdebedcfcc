"""The exact incremental and decremental SVM (Cauwenberghs and Poggio 2000), one class against one.

A machine's members are, in order: the bias, the margin vectors, and then error vectors and candidates, which rest on a
limit of their range. A gradient is the label less the decision value, and is 0 on the margin.

Departures: a machine keeps only the `candidates` nearest its margin, and at its capacity it unlearns a support vector
(see `pairs`). The kernel's diagonal and the bias's corner of the matrix are off by 1e-6, so that duplicates and an
empty margin need no case of their own.
"""

import math
from typing import Annotated, NamedTuple

from msgspec import Meta

from learners.compiled import Array, inner, outlined
from learners.contract import Example, Shape, learns, predicts
from learners.dense import dot
from learners.kernels.inverse import exchange, extend, shrink, solve
from learners.kernels.machine import RIDGE, Machine, append, discard, limit, move, trade_places
from learners.kernels.pairs import Pairs, PairwiseSvm, learn_pairs, predict_pairs

_TOLERANCE = 1e-6
_STILL = 1e-10
"""A rate below this is rounding."""


class IsvmState(NamedTuple):
    pairs: Pairs
    candidates: int


class IncrementalSvm(PairwiseSvm, frozen=True):
    candidates: Annotated[int, Meta(ge=0, le=10_000)] = 100

    tunable = ("cost", "candidates")
    exact = True

    def allocate(self, shape: Shape) -> IsvmState:
        return IsvmState(self.allocate_pairs(shape), self.candidates)


@predicts(IsvmState)
def predict(state: IsvmState, example: Example, outputs: Array) -> None:
    predict_pairs(state.pairs, example, outputs)


@learns(IsvmState)
def learn(state: IsvmState, example: Example, label: float, weight: float) -> None:
    learn_pairs(state.pairs, example, int(label), weight, _increment, _decrement, state.candidates)


@outlined
def _increment(machine: Machine, slot: int, bound: float, margin: float, row: Array, candidates: int) -> None:
    if machine.status[0]["size"] == 1:
        machine.system.matrix[0, 0], machine.system.inverse[0, 0] = -RIDGE, -1 / RIDGE
    append(machine, slot, bound, math.copysign(1.0, bound) * (1 - margin), row)
    if margin < 1 - _TOLERANCE:
        _drive(machine, bound)
    _trim_candidates(machine, candidates)


@outlined
def _decrement(machine: Machine, at: int) -> None:
    if at < machine.status[0]["free"]:
        _leave_margin(machine, at)
        at = machine.status[0]["free"]
    last = machine.status[0]["size"] - 1
    trade_places(machine, at, last)
    if machine.coefficients[last]:
        _drive(machine, -machine.bounds[last])
    discard(machine, last)


@outlined
def _drive(machine: Machine, direction: float) -> None:
    """Move the last member's coefficient until it is learned or at its limit. The others keep their conditions."""
    last, sign = machine.status[0]["size"] - 1, math.copysign(1.0, direction)
    for _ in range(100 + 10 * last):
        _find_rates(machine, sign)
        step, at = _first_event(machine, sign)
        _advance(machine, step)
        if at < machine.status[0]["free"]:
            machine.coefficients[at] = limit(machine, at, machine.rates[at])
            _leave_margin(machine, at)
        elif at < last:
            _join_margin(machine, at)
        else:
            move(machine, last, sign * step)
            if machine.coefficients[last] != limit(machine, last, sign):
                _join_margin(machine, last)
            return
        move(machine, last, sign * step)
    # Rounding has made the events go round in a circle.
    machine.status[0]["trained"] = False


@outlined
def _find_rates(machine: Machine, sign: float) -> None:
    """Per unit of step: the change of the free coefficients, and of the other members' gradients."""
    free, size, matrix = machine.status[0]["free"], machine.status[0]["size"], machine.system.matrix
    solve(machine.system, free, matrix[size - 1])
    solution = machine.system.solution[:free]
    for at in range(free):
        machine.rates[at] = -sign * solution[at]
    for at in range(free, size):
        machine.rates[at] = sign * (dot(solution, matrix[at]) - matrix[size - 1, at])


@inner
def _first_event(machine: Machine, sign: float) -> tuple[float, int]:
    """The longest step before a member changes its set, and which member that is."""
    free, last = machine.status[0]["free"], machine.status[0]["size"] - 1
    shortest, first = abs(limit(machine, last, sign) - machine.coefficients[last]), last
    if sign * machine.bounds[last] > 0 and sign * machine.rates[last] < 0:
        shortest = min(shortest, max(-machine.gradients[last] / machine.rates[last], 0.0))
    for at in range(1, last):
        rate = machine.rates[at]
        room = limit(machine, at, rate) - machine.coefficients[at]
        if abs(rate) > _STILL and (at < free or room):
            step = max((room if at < free else -machine.gradients[at]) / rate, 0.0)
            if step < shortest:
                shortest, first = step, at
    return shortest, first


@inner
def _advance(machine: Machine, step: float) -> None:
    machine.coefficients[0] += step * machine.rates[0]
    for at in range(1, machine.status[0]["free"]):
        move(machine, at, step * machine.rates[at])
    for at in range(machine.status[0]["free"], machine.status[0]["size"]):
        machine.gradients[at] += step * machine.rates[at]


@outlined
def _join_margin(machine: Machine, at: int) -> None:
    free = machine.status[0]["free"]
    trade_places(machine, at, free)
    solve(machine.system, free, machine.system.matrix[free])
    extend(machine.system, free)
    machine.status[0]["free"] += 1


@outlined
def _leave_margin(machine: Machine, at: int) -> None:
    free = machine.status[0]["free"]
    trade_places(machine, at, free - 1)
    exchange(machine.system.inverse, free, at, free - 1)
    shrink(machine.system, free)
    machine.status[0]["free"] -= 1


@outlined
def _trim_candidates(machine: Machine, allowed: int) -> None:
    while True:
        count, furthest, distance = 0, 0, -1.0
        for at in range(machine.status[0]["free"], machine.status[0]["size"]):
            if machine.coefficients[at] == 0:
                count += 1
                if abs(machine.gradients[at]) > distance:
                    furthest, distance = at, abs(machine.gradients[at])
        if not furthest or (count <= allowed and machine.status[0]["size"] < len(machine.slots)):
            return
        discard(machine, furthest)
