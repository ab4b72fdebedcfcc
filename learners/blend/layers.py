"""Arithmetic on a network's layers, in single precision. A layer has a row per input."""

import numpy as np

from learners.compiled import Array, inner, outlined, reduction


@inner
def combine(layer: Array, inputs: Array, sums: Array) -> None:
    """Four rows at a time, because starting so short a loop costs more than running it."""
    sums[:] = 0
    whole = len(inputs) - len(inputs) % 4
    for at in range(0, whole, 4):
        a, b, c, d = inputs[at], inputs[at + 1], inputs[at + 2], inputs[at + 3]
        rows = layer[at : at + 4]
        for unit in range(len(sums)):
            sums[unit] += (a * rows[0, unit] + b * rows[1, unit]) + (c * rows[2, unit] + d * rows[3, unit])
    for at in range(whole, len(inputs)):
        add(sums, layer[at], inputs[at])


@inner
def add(target: Array, source: Array, factor: float) -> None:
    single = np.float32(factor)
    for at in range(len(target)):
        target[at] += single * source[at]


@inner
def add_outer(layer: Array, inputs: Array, gradient: Array, factor: np.float32) -> None:
    for at in range(len(inputs)):
        step = factor * inputs[at]
        for unit in range(len(gradient)):
            layer[at, unit] += step * gradient[unit]


@reduction
def dot_then_add(target: Array, source: Array, factor: np.float32) -> np.float32:
    total = np.float32(0)
    for at in range(len(target)):
        total += target[at] * source[at]
        target[at] += factor * source[at]
    return total


@inner
def rectify(sums: Array) -> None:
    for at in range(len(sums)):
        sums[at] = max(sums[at], np.float32(0))


@reduction
def dot(left: Array, right: Array) -> np.float32:
    """In single precision, which takes twice as many numbers at a time as `learners.dense.dot`."""
    total = np.float32(0)
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@outlined
def average(layer: Array, averaged: Array, share: float, kept: float) -> None:
    for row in range(len(layer)):
        for at in range(layer.shape[1]):
            layer[row, at] = _unless_tiny(np.float32(kept) * layer[row, at])
            averaged[row, at] = _unless_tiny(
                averaged[row, at] + np.float32(share) * (layer[row, at] - averaged[row, at])
            )


@inner
def _unless_tiny(weight: np.float32) -> np.float32:
    """An unused weight would decay into the subnormal numbers, on which arithmetic is very slow."""
    return weight if abs(weight) > np.float32(1e-12) else np.float32(0)
