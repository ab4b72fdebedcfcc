"""LASVM (Bordes, Ertekin, Weston and Bottou 2005): online SMO, one class against one.

A gradient is the label less the decision value without its bias. The kernel cache holds every pair of members.

Departures: a stream has no end for the finishing step, so each PROCESS is followed by up to `reprocess` REPROCESS
steps, where the paper has one. The paper starts from a few seed examples; here a machine drops no member while it has
only `seeds` of them. A machine at its capacity unlearns a support vector (see `pairs`).
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from learners.compiled import Array, inner, outlined
from learners.contract import Example, Shape, learns, predicts
from learners.kernels.machine import Machine, append, discard, limit, move
from learners.kernels.pairs import Pairs, PairwiseSvm, learn_pairs, predict_pairs

_TIE = 1e-5
"""A step leaves its pair's gradients equal. Rounding, and so a feature's units, must not choose between them."""


class _Effort(NamedTuple):
    reprocess: int
    tolerance: float
    seeds: int


class LasvmState(NamedTuple):
    pairs: Pairs
    reprocess: int
    tolerance: float
    seeds: int


class Lasvm(PairwiseSvm, frozen=True):
    reprocess: Annotated[int, Meta(ge=1, le=1_000_000)] = 10
    tolerance: Annotated[float, Meta(ge=1e-4, le=1)] = 0.1
    seeds: Annotated[int, Meta(ge=0, le=10_000)] = 20

    tunable = ("cost", "reprocess", "tolerance", "seeds")
    exact = False

    def allocate(self, shape: Shape) -> LasvmState:
        return LasvmState(self.allocate_pairs(shape), self.reprocess, float(self.tolerance), self.seeds)


@predicts(LasvmState)
def predict(state: LasvmState, example: Example, outputs: Array) -> None:
    predict_pairs(state.pairs, example, outputs)


@learns(LasvmState)
def learn(state: LasvmState, example: Example, label: float, weight: float) -> None:
    effort = _Effort(state.reprocess, state.tolerance, state.seeds)
    learn_pairs(state.pairs, example, int(label), weight, _iterate, _unlearn, effort)


@outlined
def _iterate(machine: Machine, slot: int, bound: float, margin: float, row: Array, effort: _Effort) -> None:
    gradient = math.copysign(1.0, bound) * (1 - margin) + machine.coefficients[0]
    if machine.status[0]["size"] <= effort.seeds or not _is_useless(machine, bound, gradient):
        append(machine, slot, bound, gradient, row)
        _process(machine, effort.tolerance)
    elif machine.status[0]["highest"] - machine.status[0]["lowest"] <= effort.tolerance:
        return
    _reprocess(machine, effort)


@outlined
def _process(machine: Machine, tolerance: float) -> None:
    """Pair the newest member with the one that it violates most."""
    last = machine.status[0]["size"] - 1
    rising, falling = _most_violating(machine)
    rising, falling = (last, falling) if machine.bounds[last] > 0 else (rising, last)
    if _violates(machine, rising, falling, tolerance):
        _optimise(machine, rising, falling)


@outlined
def _reprocess(machine: Machine, effort: _Effort) -> None:
    """Optimise the most violating pairs, and drop the members that are plainly not support vectors."""
    rising, falling = _most_violating(machine)
    for _ in range(effort.reprocess):
        if not _violates(machine, rising, falling, effort.tolerance):
            break
        _optimise(machine, rising, falling)
        rising, falling = _most_violating(machine)
    _set_bias(machine, rising, falling)
    for at in range(machine.status[0]["size"] - 1, 0, -1):
        idle = machine.coefficients[at] == 0 and _is_useless(machine, machine.bounds[at], machine.gradients[at])
        if idle and machine.status[0]["size"] - 1 > effort.seeds:
            discard(machine, at)


@outlined
def _unlearn(machine: Machine, at: int) -> None:
    """Hand a member's coefficient to those that gain most by it, so that the sum stays 0, and drop the member."""
    while machine.coefficients[at] != 0:
        coefficient = machine.coefficients[at]
        rising, falling = _most_violating(machine)
        heir = rising if coefficient > 0 else falling
        if heir == at:
            # It must not inherit from itself: close its range at what it still holds.
            machine.bounds[at] = coefficient
        elif heir:
            room = limit(machine, heir, coefficient) - machine.coefficients[heir]
            _transfer(machine, heir, at, math.copysign(min(abs(coefficient), abs(room)), coefficient))
        else:
            break
    discard(machine, at)
    rising, falling = _most_violating(machine)
    _set_bias(machine, rising, falling)


@outlined
def _most_violating(machine: Machine) -> tuple[int, int]:
    """The highest gradient whose coefficient can rise, and the lowest whose coefficient can fall; 0 for none."""
    size, rising, falling, highest, lowest = machine.status[0]["size"], 0, 0, -math.inf, math.inf
    gradients, coefficients, bounds = machine.gradients[1:size], machine.coefficients[1:size], machine.bounds[1:size]
    for at in range(len(gradients)):
        gradient = gradients[at]
        if gradient > highest and coefficients[at] < max(bounds[at], 0.0):
            rising, highest = at + 1, gradient + _TIE
        if gradient < lowest and coefficients[at] > min(bounds[at], 0.0):
            falling, lowest = at + 1, gradient - _TIE
    return rising, falling


@inner
def _violates(machine: Machine, rising: int, falling: int, tolerance: float) -> bool:
    return bool(rising > 0 and falling > 0 and machine.gradients[rising] - machine.gradients[falling] > tolerance)


@outlined
def _optimise(machine: Machine, rising: int, falling: int) -> None:
    """The SMO step: the best feasible one along this pair."""
    matrix, coefficients = machine.system.matrix, machine.coefficients
    curvature = 2 * (float(matrix[rising, rising]) - float(matrix[rising, falling]))
    step = min(
        (machine.gradients[rising] - machine.gradients[falling]) / curvature,
        limit(machine, rising, 1.0) - coefficients[rising],
        coefficients[falling] - limit(machine, falling, -1.0),
    )
    _transfer(machine, rising, falling, step)


@outlined
def _transfer(machine: Machine, taker: int, giver: int, amount: float) -> None:
    move(machine, taker, amount)
    move(machine, giver, -amount)
    gradients, taken, given = machine.gradients, machine.system.matrix[taker], machine.system.matrix[giver]
    for at in range(machine.status[0]["size"]):
        gradients[at] -= amount * (np.float64(taken[at]) - np.float64(given[at]))


@outlined
def _set_bias(machine: Machine, rising: int, falling: int) -> None:
    """Set the bias midway between the most violating pair."""
    status = machine.status[0]
    status["highest"] = machine.gradients[rising] if rising else -math.inf
    status["lowest"] = machine.gradients[falling] if falling else math.inf
    if rising or falling:
        machine.coefficients[0] = (machine.gradients[rising or falling] + machine.gradients[falling or rising]) / 2


@inner
def _is_useless(machine: Machine, bound: float, gradient: float) -> bool:
    """A machine that has met only one class keeps all its members."""
    highest, lowest = machine.status[0]["highest"], machine.status[0]["lowest"]
    beyond = gradient < lowest - _TIE if bound > 0 else gradient > highest + _TIE
    return bool(beyond and math.isfinite(highest - lowest))
