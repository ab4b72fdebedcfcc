"""One two-class support vector machine: its members, their coefficients and their kernel values.

A coefficient is the dual variable times the label, so it lies between 0 and a signed bound. Place 0 holds the bias.
"""

from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner, outlined
from learners.kernels.inverse import System, exchange, swap

RIDGE = 1e-6
"""On the diagonal of the kernel matrix, so that duplicates leave it invertible."""

STATUS = np.dtype([("size", "<i8"), ("free", "<i8"), ("highest", "<f8"), ("lowest", "<f8"), ("trained", "?")])
"""`size` counts the bias. `free` is for the exact solver, `highest` and `lowest` for SMO."""


class Machine(NamedTuple):
    status: Array
    """(1,)"""
    slots: Array
    """Where each member lies in the pool."""
    bounds: Array
    coefficients: Array
    gradients: Array
    system: System
    """Its matrix holds the members' kernel values."""
    rates: Array
    """Room to work in."""
    holders: Array
    """How many machines hold each slot of the pool."""


@outlined
def decision(machine: Machine, row: Array) -> float:
    """`row` holds the kernel between an example and each slot of the pool."""
    size = machine.status[0]["size"]
    coefficients, slots, total = machine.coefficients[1:size], machine.slots[1:size], machine.coefficients[0]
    for at in range(len(slots)):
        total += coefficients[at] * row[slots[at]]
    return float(total)


@outlined
def clear(machine: Machine) -> None:
    for slot in machine.slots[1 : machine.status[0]["size"]]:
        machine.holders[slot] -= 1
    machine.status[0]["size"] = machine.status[0]["free"] = 1
    machine.status[0]["highest"], machine.status[0]["lowest"] = -np.inf, np.inf
    machine.coefficients[0] = 0


@outlined
def append(machine: Machine, slot: int, bound: float, gradient: float, row: Array) -> None:
    last, matrix = machine.status[0]["size"], machine.system.matrix
    machine.slots[last], machine.bounds[last] = slot, bound
    machine.coefficients[last], machine.gradients[last] = 0, gradient
    for at in range(1, last):
        matrix[last, at] = matrix[at, last] = row[machine.slots[at]]
    matrix[last, 0] = matrix[0, last] = 1
    matrix[last, last] = 1 + RIDGE
    machine.holders[slot] += 1
    machine.status[0]["size"] += 1


@outlined
def trade_places(machine: Machine, one: int, other: int) -> None:
    swap(machine.slots, one, other)
    swap(machine.bounds, one, other)
    swap(machine.coefficients, one, other)
    swap(machine.gradients, one, other)
    exchange(machine.system.matrix, machine.status[0]["size"], one, other)


@outlined
def discard(machine: Machine, at: int) -> None:
    """Drop a member whose coefficient is 0. The last member takes its place."""
    machine.holders[machine.slots[at]] -= 1
    trade_places(machine, at, machine.status[0]["size"] - 1)
    machine.status[0]["size"] -= 1


@inner
def limit(machine: Machine, at: int, direction: float) -> float:
    """The end of a coefficient's range in a direction."""
    return float(max(machine.bounds[at], 0.0) if direction > 0 else min(machine.bounds[at], 0.0))


@inner
def move(machine: Machine, at: int, change: float) -> None:
    """Add to a coefficient, and land exactly on a limit that the change reaches."""
    end = limit(machine, at, change)
    reaches = abs(change) >= abs(end - machine.coefficients[at])
    machine.coefficients[at] = end if reaches else machine.coefficients[at] + change
