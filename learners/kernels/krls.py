"""Kernel recursive least squares, for values or for class indicators, over a bounded dictionary.

- `window` (Van Vaerenbergh, Vía and Santamaría 2006) is kernel ridge regression on the latest rows.
- `ald` (Engel, Mannor and Meir 2004) admits a row that the dictionary cannot approximate in feature space.
- `novelty` (Platt 1991) admits a row that is far from the dictionary and was predicted badly.

Departures: `ald` and `novelty` use the Bayesian form of the recursion (KRLS-T; Van Vaerenbergh, Lázaro-Gredilla and
Santamaría 2012), which adds a ridge, forgetting, and pruning of the entry whose loss changes the fit least. Under both,
a row that is not admitted still teaches the coefficients, through its projection on the dictionary.
"""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from learners.compiled import Array, inner, outlined
from learners.contract import Example, Shape, learns, predicts
from learners.dense import add_multiple, dot
from learners.kernels.calibration import calibrate, calibration
from learners.kernels.gaussian import Kernel, KernelLearner, fill_point, similarities, store, width_changes
from learners.kernels.inverse import System, complement, exchange, extend, shrink, solve, swap
from learners.probability import softmax

_JITTER = 1e-8
"""On the kernel's diagonal."""
_LEAST_NOISE, _MOST_NOISE = 1e-7, 1e12
_WEIGHT_HORIZON = 2000
_INDEPENDENT = 1e-6
"""What `novelty` admits must also leave the kernel matrix invertible."""


class _Work(NamedTuple):
    row: Array
    point: Array
    old_point: Array
    errors: Array
    solution: Array
    residual: Array
    spread: Array
    gain: Array


class KrlsState(NamedTuple):
    kernel: Kernel
    points: Array
    """(Shape.width, places). There is a place for the newcomer before another entry leaves."""
    targets: Array
    """(outputs, places)"""
    noises: Array
    """(places,) the ridge over each entry's weight, taken as a share of the mean weight."""
    arrivals: Array
    coefficients: Array
    """(outputs, places)"""
    kernels: Array
    """(places, places), with the noises on its diagonal under `window`."""
    inverse: Array
    covariance: Array
    """(places, places), of the function's values at the entries. Empty under `window`."""
    counts: Array
    calibration: Array
    classifies: bool
    window: bool
    ridge: float
    forgetting: float
    least_residual: float
    most_similarity: float
    least_error: float
    work: _Work


class KernelLeastSquares(KernelLearner, frozen=True):
    dictionary: Literal["window", "ald", "novelty"] = "ald"
    vectors: Annotated[int, Meta(ge=1, le=10_000)] = 300
    ridge: Annotated[float, Meta(ge=1e-7, le=1e6)] = 0.03
    forgetting: Annotated[float, Meta(ge=0.5, le=1)] = 0.9999
    threshold: Annotated[float, Meta(ge=1e-7, lt=1)] = 1e-3
    novel_distance: Annotated[float, Meta(ge=0, le=10)] = 0.1
    novel_error: Annotated[float, Meta(ge=0, le=1e100)] = 0.05

    tunable = ("ridge", "forgetting", "threshold", "novel_distance", "novel_error")

    def allocate(self, shape: Shape) -> KrlsState:
        places, outputs = self.vectors + 1, max(shape.classes, 1)
        window, novelty = self.dictionary == "window", self.dictionary == "novelty"
        return KrlsState(
            kernel=self.allocate_kernel(shape),
            points=np.zeros((shape.width, places)),
            targets=np.zeros((outputs, places)),
            noises=np.zeros(places),
            arrivals=np.zeros(places, np.int64),
            coefficients=np.zeros((outputs, places)),
            kernels=np.zeros((places, places)),
            inverse=np.zeros((places, places)),
            covariance=np.zeros((0, 0) if window else (places, places)),
            counts=np.zeros(1, [("size", "<i8"), ("rows", "<i8"), ("mean_weight", "<f8")]),
            calibration=calibration(),
            classifies=shape.classes > 0,
            window=window,
            ridge=float(self.ridge),
            forgetting=float(self.forgetting),
            least_residual=_INDEPENDENT if novelty else float(self.threshold),
            most_similarity=math.exp(-(self.novel_distance**2) / 2) if novelty else 1.0,
            least_error=float(self.novel_error) if novelty else 0.0,
            work=_Work(*map(np.zeros, (places, shape.width, shape.width, outputs, places, places, places, places))),
        )


@predicts(KrlsState)
def predict(state: KrlsState, example: Example, outputs: Array) -> None:
    row = state.work.row[: state.counts[0]["size"]]
    fill_point(example, state.work.point)
    similarities(state.kernel, state.points, state.work.point, row)
    slope = state.calibration[0]["slope"] if state.classifies else 1.0
    for output in range(len(state.coefficients)):
        outputs[output] = slope * dot(row, state.coefficients[output])
    if state.classifies:
        softmax(outputs)


@learns(KrlsState)
def learn(state: KrlsState, example: Example, label: float, weight: float) -> None:
    counts, point, errors = state.counts[0], state.work.point, state.work.errors
    fill_point(example, point)
    counts["rows"] += 1
    # A window's coefficients never correct their own rounding, so they are refitted once in a few turnovers.
    if width_changes(state.kernel, point) or (state.window and counts["rows"] % (10 * len(state.noises)) == 0):
        _refit(state)
    new = counts["size"]
    store(state.points, new, point)
    for output in range(len(errors)):
        state.targets[output, new] = int(output == label) if state.classifies else label
    counts["mean_weight"] += (weight - counts["mean_weight"]) / min(counts["rows"], _WEIGHT_HORIZON)
    state.noises[new] = min(max(state.ridge * (counts["mean_weight"] / weight), _LEAST_NOISE), _MOST_NOISE)
    state.arrivals[new] = counts["rows"]
    if not state.window and state.forgetting < 1:
        _forget(state)
    _update(state, point)
    for other in range(len(errors) if state.classifies else 0):
        if other != label:
            calibrate(state.calibration[0], 1 - errors[int(label)] + errors[other], weight)
    if counts["size"] == len(state.noises):
        _prune(state)


@outlined
def _update(state: KrlsState, point: Array) -> None:
    """Learn the row that lies just past the dictionary's end, and admit it if it qualifies."""
    new, work = state.counts[0]["size"], state.work
    system, row = _system(state), state.kernels[new, :new]
    similarities(state.kernel, state.points, point, row)
    store(state.kernels, new, row)
    state.kernels[new, new] = 1 + (state.noises[new] if state.window else _JITTER)
    for output in range(len(work.errors)):
        work.errors[output] = state.targets[output, new] - dot(row, state.coefficients[output])
    solve(system, new, row)
    residual = complement(system, new)
    admitted = state.window or new == 0 or (residual > state.least_residual and _is_novel(state, row))
    if admitted:
        extend(system, new)
        state.coefficients[:, new] = 0
        state.counts[0]["size"] += 1
    if not state.window:
        _condition(state, system.solution[:new], max(residual, 0.0))
    gain = state.inverse[new, : new + 1] if state.window else system.solution[: new + admitted]
    for output in range(len(work.errors)):
        add_multiple(state.coefficients[output], work.errors[output], gain)


@inner
def _is_novel(state: KrlsState, row: Array) -> bool:
    near = wrong = False
    for similarity in row:
        near |= similarity > state.most_similarity
    for error in state.work.errors:
        wrong |= abs(error) >= state.least_error
    return wrong and not near


@outlined
def _condition(state: KrlsState, projection: Array, residual: float) -> None:
    """Condition the covariance on the new row, and solve for the coefficients' change per unit of error."""
    new, size, covariance = len(projection), state.counts[0]["size"], state.covariance
    spread, gain = state.work.spread[:size], state.work.gain[:size]
    for at in range(new):
        spread[at] = covariance[new, at] = covariance[at, new] = dot(projection, covariance[at])
    covariance[new, new] = state.work.spread[new] = residual + max(dot(projection, spread), 0.0)
    variance = covariance[new, new] + state.noises[new]
    for at in range(size):
        gain[at] = spread[at] / variance
        add_multiple(covariance[at], -gain[at], spread)
    solve(_system(state), size, gain)


@outlined
def _forget(state: KrlsState) -> None:
    """Move back toward the prior."""
    size, kept = state.counts[0]["size"], state.forgetting
    for row in range(size):
        covariances, priors = state.covariance[row], state.kernels[row]
        for at in range(size):
            covariances[at] = kept * covariances[at] + (1 - kept) * priors[at]
    for coefficients in state.coefficients:
        add_multiple(coefficients, math.sqrt(kept) - 1, coefficients[:size])


@outlined
def _prune(state: KrlsState) -> None:
    """Drop the oldest entry of a window, or else the one that the others stand in for best."""
    size, weakest, least = state.counts[0]["size"], 0, math.inf
    for at in range(size):
        loss = 0.0
        for coefficients in state.coefficients:
            loss += (coefficients[at] / state.inverse[at, at]) ** 2
        worth = state.arrivals[at] if state.window else loss
        if worth < least:
            weakest, least = at, worth
    last = size - 1
    for table in (state.points, state.targets, state.coefficients):
        for values in table:
            swap(values, weakest, last)
    swap(state.noises, weakest, last)
    swap(state.arrivals, weakest, last)
    for matrix in (state.kernels, state.inverse, state.covariance):
        exchange(matrix, len(matrix), weakest, last)
    for coefficients in state.coefficients:
        add_multiple(coefficients, -coefficients[last] / state.inverse[last, last], state.inverse[last, :last])
    shrink(_system(state), size)
    state.counts[0]["size"] = last


@outlined
def _refit(state: KrlsState) -> None:
    """Learn the entries afresh. Outside a window they stand for other rows too, so their fitted values are learned."""
    size, point = state.counts[0]["size"], state.work.old_point
    for at in range(0 if state.window else size):
        for output in range(len(state.targets)):
            state.targets[output, at] = dot(state.kernels[at, :size], state.coefficients[output])
        state.noises[at] = max(state.covariance[at, at], _LEAST_NOISE)
    state.counts[0]["size"] = 0
    for at in range(size):
        new = state.counts[0]["size"]
        for place in range(len(point)):
            point[place] = state.points[place, new] = state.points[place, at]
        for targets in state.targets:
            targets[new] = targets[at]
        state.noises[new] = state.noises[at]
        _update(state, point)


@inner
def _system(state: KrlsState) -> System:
    return System(state.kernels, state.inverse, state.work.solution, state.work.residual)
