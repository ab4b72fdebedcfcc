"""A machine for each pair of classes, over one bounded pool of examples: all that `isvm` and `lasvm` share.

A solver is two functions: `add(machine, slot, bound, margin, row, settings)` and `remove(machine, at)`. A full machine,
or a full pool, gives up the member with the least coefficient for its age. Pairwise odds become class probabilities by
the rule of Price, Knerr, Personnaz and Dreyfus (1994).
"""

import math
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from msgspec import Meta

from learners.arrays import load, save
from learners.compiled import Array, inner, outlined
from learners.contract import Example, Shape
from learners.kernels.calibration import calibrate, calibration
from learners.kernels.gaussian import Kernel, KernelLearner, fill_point, similarities, store, width_changes
from learners.kernels.inverse import System
from learners.kernels.machine import STATUS, Machine, clear, decision

Solver = Callable[..., None]

_LEAST_BOUND, _MOST_BOUND = 1e-9, 1e6


class _Pool(NamedTuple):
    points: Array
    """(Shape.width, vectors)"""
    labels: Array
    bounds: Array
    arrivals: Array
    holders: Array
    counts: Array
    """(1,) slots ever used, and rows learned."""


class _Machines(NamedTuple):
    """The fields of `Machine`, by pair of classes."""

    status: Array
    slots: Array
    bounds: Array
    coefficients: Array
    gradients: Array
    kernels: Array
    inverses: Array


class _Work(NamedTuple):
    row: Array
    point: Array
    old_point: Array
    vectors: Array


class Pairs(NamedTuple):
    kernel: Kernel
    pool: _Pool
    machines: _Machines
    calibration: Array
    classes: int
    cost: float
    work: _Work


class PairwiseSvm(KernelLearner, frozen=True):
    """Its state has a field `pairs`."""

    cost: Annotated[float, Meta(ge=1e-6, le=1e6)] = 10.0
    vectors: Annotated[int, Meta(ge=4, le=100_000)] = 4000
    pair_vectors: Annotated[int, Meta(ge=4, le=10_000)] | None = None

    tasks = ("binary", "multiclass")
    exact: ClassVar[bool]
    """Whether the solver needs an inverse, and kernel values in double precision."""

    def allocate_pairs(self, shape: Shape) -> Pairs:
        classes, slots = max(shape.classes, 2), self.vectors
        pairs = classes * (classes - 1) // 2
        # Memory goes as pairs * room², so it grows gently with the classes, to some 50 MB at 100.
        room = self.pair_vectors or max(int((700 if self.exact else 1350) / pairs**0.4), 4)
        places = min(room, slots) + 2  # The bias, and the newcomer before another member leaves.
        return Pairs(
            kernel=self.allocate_kernel(shape),
            pool=_Pool(
                points=np.zeros((shape.width, slots)),
                labels=np.zeros(slots, np.int32),
                bounds=np.zeros(slots),
                arrivals=np.zeros(slots, np.int64),
                holders=np.zeros(slots, np.int32),
                counts=np.zeros(1, [("used", "<i8"), ("rows", "<i8")]),
            ),
            machines=_Machines(
                status=np.zeros(pairs, STATUS),
                slots=np.zeros((pairs, places), np.uint32),
                bounds=np.zeros((pairs, places)),
                coefficients=np.zeros((pairs, places)),
                gradients=np.zeros((pairs, places)),
                kernels=np.zeros((pairs, places, places), np.float64 if self.exact else np.float32),
                inverses=np.zeros((pairs, places * self.exact, places)),
            ),
            calibration=calibration(),
            classes=classes,
            cost=float(self.cost),
            work=_Work(np.zeros(slots), np.zeros(shape.width), np.zeros(shape.width), np.zeros((3, places))),
        )

    def grow(self, state: Any, shape: Shape) -> Any:
        """More classes leave each machine less room. One that no longer fits is left to be retrained."""
        grown: Any = self.allocate(shape)
        saved = save(state.pairs)
        status = saved["machines"]["status"].copy()
        too_large = status["size"] >= grown.pairs.machines.slots.shape[1]
        for pair in np.flatnonzero(too_large):
            saved["pool"]["holders"][saved["machines"]["slots"][pair, 1 : status["size"][pair]]] -= 1
        status[too_large] = 0
        used = slice(status["size"].max())
        saved["machines"] = {
            name: array[:, *[used] * (array.ndim - 1)] for name, array in saved["machines"].items()
        } | {"status": status}
        return grown._replace(pairs=load(grown.pairs, saved))


@outlined
def predict_pairs(state: Pairs, example: Example, outputs: Array) -> None:
    fill_point(example, state.work.point)
    _fill_row(state, state.work.point)
    row, slope = state.work.row, state.calibration[0]["slope"]
    outputs[:] = 1
    for label in range(len(outputs)):
        for other in range(label):
            odds = math.exp(min(max(slope * decision(_machine(state, label, other), row), -300.0), 300.0))
            outputs[label] += 1 / odds
            outputs[other] += odds
    total = 0.0
    for against in outputs:
        total += 1 / against
    for label in range(len(outputs)):
        outputs[label] = 1 / outputs[label] / total


@outlined
def learn_pairs(
    state: Pairs, example: Example, label: int, weight: float, add: Solver, remove: Solver, settings: Any
) -> None:
    pool, point = state.pool, state.work.point
    fill_point(example, point)
    pool.counts[0]["rows"] += 1
    _retrain(state, width_changes(state.kernel, point), add, remove, settings)
    slot = _free_slot(state, remove)
    store(pool.points, slot, point)
    pool.labels[slot], pool.arrivals[slot] = label, pool.counts[0]["rows"]
    pool.bounds[slot] = min(max(state.cost * weight, _LEAST_BOUND), _MOST_BOUND)
    _fill_row(state, point)
    for other in range(state.classes):
        if other != label:
            calibrate(state.calibration[0], _teach(state, slot, other, add, remove, settings), weight)


@inner
def _machine(state: Pairs, label: int, other: int) -> Machine:
    """The later class is the positive one."""
    later, machines, vectors = max(label, other), state.machines, state.work.vectors
    pair = later * (later - 1) // 2 + min(label, other)
    return Machine(
        machines.status[pair : pair + 1],
        machines.slots[pair],
        machines.bounds[pair],
        machines.coefficients[pair],
        machines.gradients[pair],
        System(machines.kernels[pair], machines.inverses[pair], vectors[0], vectors[1]),
        vectors[2],
        state.pool.holders,
    )


@outlined
def _fill_row(state: Pairs, point: Array) -> None:
    similarities(state.kernel, state.pool.points, point, state.work.row[: state.pool.counts[0]["used"]])


@inner
def _worth(state: Pairs, slot: int, coefficient: float) -> float:
    age = state.pool.counts[0]["rows"] - state.pool.arrivals[slot] + 1
    return float((abs(coefficient) + _LEAST_BOUND) / age)


@outlined
def _teach(state: Pairs, slot: int, other: int, add: Solver, remove: Solver, settings: Any) -> float:
    """Teach an example to the machine that sets its class against another. Return the margin that it had."""
    label, row = state.pool.labels[slot], state.work.row
    machine, sign = _machine(state, label, other), 1.0 if label > other else -1.0
    margin = sign * decision(machine, row)
    add(machine, slot, sign * state.pool.bounds[slot], margin, row, settings)
    if machine.status[0]["size"] == len(machine.slots):
        weakest, least = 0, math.inf
        for at in range(1, len(machine.slots)):
            worth = _worth(state, machine.slots[at], machine.coefficients[at])
            if worth < least:
                weakest, least = at, worth
        remove(machine, weakest)
    return margin


@outlined
def _retrain(state: Pairs, everything: bool, add: Solver, remove: Solver, settings: Any) -> None:
    """Teach the pool to the machines that are new or out of date."""
    status, pool, needed = state.machines.status, state.pool, everything
    for pair in range(len(status)):
        status[pair]["trained"] &= not everything
        needed |= not status[pair]["trained"]
    if not needed:
        return
    for label in range(state.classes):
        for other in range(label):
            machine = _machine(state, label, other)
            if not machine.status[0]["trained"]:
                clear(machine)
    for slot in range(pool.counts[0]["used"]):
        for place in range(len(pool.points)):
            state.work.old_point[place] = pool.points[place, slot]
        _fill_row(state, state.work.old_point)
        label = pool.labels[slot]
        for other in range(state.classes):
            if other != label and not _machine(state, label, other).status[0]["trained"]:
                _teach(state, slot, other, add, remove, settings)
    for pair in range(len(status)):
        status[pair]["trained"] = True


@outlined
def _free_slot(state: Pairs, remove: Solver) -> int:
    pool, machines = state.pool, state.machines
    for slot in range(len(pool.holders)):
        if pool.holders[slot] == 0:
            pool.counts[0]["used"] = max(pool.counts[0]["used"], slot + 1)
            return slot
    totals, weakest, least = state.work.row, 0, math.inf
    totals[:] = 0
    for pair in range(len(machines.status)):
        for at in range(1, machines.status[pair]["size"]):
            totals[machines.slots[pair, at]] += abs(machines.coefficients[pair, at])
    for slot in range(len(totals)):
        worth = _worth(state, slot, totals[slot])
        if worth < least:
            weakest, least = slot, worth
    for other in range(state.classes):
        if other != pool.labels[weakest]:
            machine = _machine(state, pool.labels[weakest], other)
            for at in range(1, machine.status[0]["size"]):
                if machine.slots[at] == weakest:
                    remove(machine, at)
                    break
    return weakest
