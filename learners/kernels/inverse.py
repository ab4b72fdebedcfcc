"""The inverse of the leading block of a symmetric matrix, grown and shrunk a row at a time in O(size²)."""

from typing import NamedTuple

from learners.compiled import Array, inner, outlined
from learners.dense import add_multiple, dot

_ROUNDING = 1e-11
_WORN = 1e-4
"""A residual above this means that updates have worn the inverse out."""


class System(NamedTuple):
    matrix: Array
    inverse: Array
    solution: Array
    residual: Array


@outlined
def solve(system: System, size: int, right: Array) -> None:
    """Write matrix⁻¹ · right, over the leading block, to `system.solution`."""
    if _solve_and_refine(system, size, right) > _WORN:
        for done in range(size):
            _solve_and_refine(system, done, system.matrix[done])
            extend(system, done)
        _solve_and_refine(system, size, right)


@outlined
def complement(system: System, size: int) -> float:
    """The Schur complement of row `size`, which must be what was solved for last."""
    return float(system.matrix[size, size] - dot(system.solution[:size], system.matrix[size]))


@outlined
def extend(system: System, size: int) -> None:
    """Take in row `size`, which must be what was solved for last."""
    inverse, border = system.inverse, system.solution[:size]
    corner = 1 / complement(system, size)
    for row in range(size):
        add_multiple(inverse[row], corner * border[row], border)
        inverse[row, size] = inverse[size, row] = -corner * border[row]
    inverse[size, size] = corner


@outlined
def shrink(system: System, size: int) -> None:
    """Leave out the last of `size` rows."""
    inverse, last = system.inverse, size - 1
    for row in range(last):
        add_multiple(inverse[row], -inverse[last, row] / inverse[last, last], inverse[last, :last])


@outlined
def exchange(matrix: Array, size: int, one: int, other: int) -> None:
    """Swap two rows, and the same two columns, of the leading block."""
    if one != other:
        for at in range(size):
            matrix[one, at], matrix[other, at] = matrix[other, at], matrix[one, at]
        for at in range(size):
            matrix[at, one], matrix[at, other] = matrix[at, other], matrix[at, one]


@inner
def swap(vector: Array, one: int, other: int) -> None:
    vector[one], vector[other] = vector[other], vector[one]


@outlined
def _solve_and_refine(system: System, size: int, right: Array) -> float:
    """Return the largest residual before refinement."""
    solution, residual, largest = system.solution[:size], system.residual[:size], 0.0
    for row in range(size):
        solution[row] = dot(right[:size], system.inverse[row])
    for row in range(size):
        residual[row] = right[row] - dot(solution, system.matrix[row])
        largest = max(largest, abs(residual[row]))
    if largest > _ROUNDING:
        for row in range(size):
            solution[row] += dot(residual, system.inverse[row])
    return largest
