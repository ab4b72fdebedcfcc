"""The Gaussian kernel exp(-d² / 2 width²), and its width taken from the stream.

The width follows the distance from an example to its nearest neighbour in a small sample of the stream. That is short
beside the data's spread where the data has few true dimensions, and close to the spread where it has many.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from learners.compiled import Array, inner, outlined
from learners.contract import Example, Learner, Shape
from learners.dense import fill_dense
from learners.randomness import below, generator
from learners.scaling import LARGEST

_SAMPLE = 32
_HORIZON = 2000
_NEAREST_SHARE = 0.01
"""Of the mean squared distance: repeated rows must not shrink the width to nothing."""
_SLACK = math.log(1.5)
"""A new width costs a refit, so the squared width stays until it is this far out."""

_WIDTH = np.dtype([("rows", "<i8"), ("measured", "<i8"), ("log_wanted", "<f8"), ("log_used", "<f8")])


class Kernel(NamedTuple):
    sample: Array
    """(Shape.width, _SAMPLE)"""
    estimate: Array
    """(1,) logarithms of the squared distance to the nearest neighbour."""
    random: Array
    fixed_width: float
    """0 where it comes from the stream."""
    width_factor: float
    work: Array


class KernelLearner(Learner, frozen=True):
    width: Annotated[float, Meta(ge=1e-100, le=1e100)] | None = None
    width_factor: Annotated[float, Meta(ge=1e-3, le=1e3)] | None = None
    """By default wider in regression, where a kernel must bridge the gaps between examples."""

    def allocate_kernel(self, shape: Shape) -> Kernel:
        return Kernel(
            sample=np.zeros((shape.width, _SAMPLE)),
            estimate=np.zeros(1, _WIDTH),
            random=generator(0),
            fixed_width=float(self.width or 0),
            width_factor=float(self.width_factor or (1 if shape.classes else 3)),
            work=np.zeros(_SAMPLE),
        )


@outlined
def fill_point(example: Example, point: Array) -> None:
    fill_dense(example, point)
    for place in range(len(point)):
        point[place] = min(max(point[place], -LARGEST), LARGEST)


@inner
def store(points: Array, slot: int, point: Array) -> None:
    for place in range(len(point)):
        points[place, slot] = point[place]


@outlined
def similarities(kernel: Kernel, points: Array, point: Array, row: Array) -> None:
    """The kernel between a point and the first `len(row)` columns of `points`."""
    _squared_distances(points, point, row)
    width = kernel.fixed_width or kernel.width_factor * math.exp(kernel.estimate[0]["log_used"] / 2)
    rate = -0.5 / width**2
    for slot in range(len(row)):
        row[slot] = _decay(rate * row[slot])


@outlined
def width_changes(kernel: Kernel, point: Array) -> bool:
    """Learn from a point. True means that every kernel value computed so far is out of date."""
    if kernel.fixed_width:
        return False
    estimate = kernel.estimate[0]
    distances = kernel.work[: min(estimate["rows"], _SAMPLE)]
    _squared_distances(kernel.sample, point, distances)
    nearest, total = math.inf, 0.0
    for distance in distances:
        nearest, total = min(nearest, distance), total + distance
    if total > 0:
        measured = min(max(nearest, _NEAREST_SHARE * total / len(distances), 1e-200), 1e200)
        estimate["measured"] += 1
        # Later rows count for more, because the first ones met a sample that was not yet full.
        share = max(2 / (estimate["measured"] + 1), 1 / _HORIZON)
        estimate["log_wanted"] += share * (math.log(measured) - estimate["log_wanted"])
    estimate["rows"] += 1
    slot = len(distances) if len(distances) < _SAMPLE else below(kernel.random, min(estimate["rows"], _HORIZON))
    if slot < _SAMPLE:
        store(kernel.sample, slot, point)
    if abs(estimate["log_wanted"] - estimate["log_used"]) <= _SLACK:
        return False
    estimate["log_used"] = estimate["log_wanted"]
    return True


@inner
def _decay(exponent: float) -> float:
    """exp of a negative number, to within 1e-12. Unlike math.exp it vectorises, and is never subnormal as a float32."""
    small = max(exponent, -80.0) / 1024
    value = 1 + small * (1 + small * (1 / 2 + small * (1 / 6 + small * (1 / 24 + small * (1 / 120)))))
    for _ in range(10):
        value *= value
    return value


@outlined
def _squared_distances(points: Array, point: Array, distances: Array) -> None:
    """Points are columns, so that this vectorises however few the features are."""
    distances[:] = 0
    whole = len(point) - len(point) % 4
    for place in range(0, whole, 4):  # Four at a time, so that each sum is fetched and stored less often.
        a, b, c, d = point[place], point[place + 1], point[place + 2], point[place + 3]
        rows = points[place : place + 4]
        for slot in range(len(distances)):
            total = distances[slot] + (rows[0, slot] - a) ** 2 + (rows[1, slot] - b) ** 2
            distances[slot] = total + (rows[2, slot] - c) ** 2 + (rows[3, slot] - d) ** 2
    for place in range(whole, len(point)):
        values, value = points[place], point[place]
        for slot in range(len(distances)):
            distances[slot] += (values[slot] - value) ** 2
