"""Incremental generalised LVQ (Losing, Hammer and Wersing 2015), with optional metric learning (GMLVQ).

An example draws the nearest prototype of its class closer and pushes the nearest of any other away. A class's first
example becomes a prototype. After every few errors, so does the one of some recent examples that lowers the cost on
the window most. Departures:

- A prototype's step is its gradient, scaled to a share of its distance from the example, so that no unit matters.
- The metric's gradients are summed over some examples and applied together, since all prototypes are then projected.
  It is also drawn slightly toward the identity, so that a feature that it has come to ignore can return.
- An example in the window keeps its two nearest prototypes as they move, until a new one is nearer or replaces one.
- At `max_prototypes`, a new prototype replaces the one of least merit, which right answers raise and errors halve.
- Probabilities are a softmax of relative distances, with a slope that is learned online.
"""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from learners.compiled import Array, inner, outlined
from learners.contract import Example, Learner, Shape, learns, predicts
from learners.dense import dot, fill_dense
from learners.prototypes.codebook import (
    Nearest,
    Points,
    best_candidate,
    distance_to,
    empty_points,
    in_use,
    insert,
    nearest_rival,
    search,
)
from learners.prototypes.glvq import add_metric_gradient, cost_slopes, point_gradient, project, relative_distance
from learners.randomness import generator
from learners.slope import fit_slope, to_sloped_probabilities, unit_slope

_BATCH = 32
_LARGEST, _SMALLEST = 1e100, 1e-200
_WEIGHT_MEMORY = 1000
_LONGEST_STEP = 0.5
_FIRST_SLOPE = 5.0
_PULL = 0.1


class _Work(NamedTuple):
    vector: Array
    image: Array
    distances: Array
    winners: Array
    scores: Array
    spare: Array
    """(3, window)"""


class LvqState(NamedTuple):
    prototypes: Points
    window: Points
    nearest: Nearest
    metric: Array
    """Ω: (width, width), or (1, width) for a diagonal."""
    metric_gradient: Array
    errors: Array
    """(1,): since the last insertion."""
    mean_weight: Array
    slope: Array
    random: Array
    work: _Work
    insert_after: int
    insertions: int
    candidates: int
    learning_rate: float
    metric_rate: float
    steepness: float


class IncrementalLvq(Learner, frozen=True):
    metric: Literal["euclidean", "diagonal", "matrix"] = "diagonal"
    insert_after: Annotated[int, Meta(ge=1, le=10**9)] = 1
    insertions: Annotated[int, Meta(ge=1, le=100)] = 2
    candidates: Annotated[int, Meta(ge=1, le=100_000)] = 30
    learning_rate: Annotated[float, Meta(ge=0, le=10)] = 0.03
    metric_rate: Annotated[float, Meta(ge=0, le=10)] = 0.01
    steepness: Annotated[float, Meta(gt=0, le=100)] = 8.0
    max_prototypes: Annotated[int, Meta(ge=2, le=1_000_000)] = 2000
    window: Annotated[int, Meta(ge=1, le=100_000)] = 500
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0

    tasks = ("binary", "multiclass")
    tunable = ("insert_after", "insertions", "candidates", "learning_rate", "metric_rate", "steepness")

    def allocate(self, shape: Shape) -> LvqState:
        metric = np.eye(shape.width) if self.metric == "matrix" else np.ones((1, shape.width))
        return LvqState(
            prototypes=empty_points(self.max_prototypes, shape.width),
            window=empty_points(self.window, shape.width),
            nearest=Nearest(np.zeros(self.window, np.int64), np.zeros(self.window, np.int64)),
            metric=metric,
            metric_gradient=np.zeros(metric.shape),
            errors=np.zeros(1, np.int64),
            mean_weight=np.zeros(1),
            slope=unit_slope(),
            random=generator(self.seed),
            work=_Work(
                vector=np.zeros(shape.width),
                image=np.zeros(shape.width),
                distances=np.zeros(shape.classes),
                winners=np.zeros(shape.classes, np.int64),
                scores=np.zeros(shape.classes),
                spare=np.zeros((3, self.window)),
            ),
            insert_after=self.insert_after,
            insertions=self.insertions,
            candidates=self.candidates,
            learning_rate=float(self.learning_rate),
            metric_rate=0.0 if self.metric == "euclidean" else float(self.metric_rate),
            steepness=float(self.steepness),
        )


@predicts(LvqState)
def predict(state: LvqState, example: Example, outputs: Array) -> None:
    _score(state, example, state.work.vector, state.work.image, outputs)
    to_sloped_probabilities(state.slope, outputs)


@learns(LvqState)
def learn(state: LvqState, example: Example, target: float, weight: float) -> None:
    label, window, work = int(target), state.window, state.work
    slot = window.added[0] % len(window.labels)
    _score(state, example, window.vectors[slot], window.images[slot], work.scores)
    fit_slope(state.slope, work.scores, label)
    own, rival = work.winners[label], nearest_rival(work.distances, work.winners, label)
    window.labels[slot], window.weights[slot] = label, weight
    state.nearest.own[slot], state.nearest.rival[slot] = own, rival
    window.added[0] += 1
    state.mean_weight[0] += (weight - state.mean_weight[0]) / min(window.added[0], _WEIGHT_MEMORY)
    if own >= 0:
        _adapt(state, slot, own, rival)
    else:
        insert(state.prototypes, window, state.nearest, slot, work.distances, work.winners)
    if state.errors[0] >= state.insert_after:
        state.errors[0] = 0
        _insert_best(state)
    if window.added[0] % _BATCH == 0:
        _fade_merits(state.prototypes)
        if state.metric_rate:
            _step_metric(state)


@outlined
def _score(state: LvqState, example: Example, vector: Array, image: Array, scores: Array) -> None:
    """A class scores by its distance relative to the least. Prototypes that lie on the example score by merit."""
    prototypes, distances, winners = state.prototypes, state.work.distances, state.work.winners
    fill_dense(example, vector)
    for place in range(len(vector)):
        vector[place] = min(max(vector[place], -_LARGEST), _LARGEST)
    project(state.metric, vector, image)
    search(prototypes, image, distances, winners)
    least, most_merit = math.inf, _SMALLEST
    for label in range(len(scores)):
        least = min(least, distances[label])
        if distances[label] == 0:
            most_merit = max(most_merit, prototypes.weights[winners[label]])
    for label in range(len(scores)):
        if distances[label] == 0:
            scores[label] = _FIRST_SLOPE * (max(prototypes.weights[winners[label]] / most_merit, 1e-3) - 1)
        else:
            scores[label] = _FIRST_SLOPE * relative_distance(least, distances[label])


@outlined
def _adapt(state: LvqState, slot: int, own: int, rival: int) -> None:
    prototypes, image, weight = state.prototypes, state.window.images[slot], state.window.weights[slot]
    own_distance, rival_distance = distance_to(prototypes, own, image), distance_to(prototypes, rival, image)
    if own_distance <= rival_distance:
        prototypes.weights[own] += weight
    else:
        prototypes.weights[rival] = min(prototypes.weights[rival], prototypes.weights[rival] / 2) - weight
        state.errors[0] += 1
    if rival >= 0 and own_distance + rival_distance > _SMALLEST:
        own_slope, rival_slope = cost_slopes(own_distance, rival_distance, state.steepness)
        importance, total = weight / max(weight / _WEIGHT_MEMORY, state.mean_weight[0]), own_distance + rival_distance
        _descend(state, slot, own, importance * own_slope, total)
        _descend(state, slot, rival, importance * rival_slope, total)


@outlined
def _descend(state: LvqState, slot: int, at: int, slope: float, total_distance: float) -> None:
    vector, image, gradient = state.window.vectors[slot], state.window.images[slot], state.work.vector
    point, point_image = state.prototypes.vectors[at], state.prototypes.images[at]
    if state.metric_rate:
        add_metric_gradient(state.metric_gradient, slope, vector, image, point, point_image)
    point_gradient(state.metric, image, point_image, gradient)
    length = dot(gradient, gradient)
    if length > _SMALLEST:
        share = min(max(state.learning_rate * slope * total_distance, -_LONGEST_STEP), _LONGEST_STEP)
        step = share * 2 * distance_to(state.prototypes, at, image) / length
        for place in range(len(point)):
            point[place] = min(max(point[place] - step * gradient[place], -_LARGEST), _LARGEST)
        project(state.metric, point, point_image)


@inner
def _insert_best(state: LvqState) -> None:
    prototypes, window, nearest, work = state.prototypes, state.window, state.nearest, state.work
    for _ in range(state.insertions):
        slot = best_candidate(prototypes, window, nearest, work.spare, state.candidates, state.steepness, state.random)
        if slot >= 0:
            insert(prototypes, window, nearest, slot, work.distances, work.winners)


@inner
def _fade_merits(prototypes: Points) -> None:
    """With a time constant of ten examples for each prototype that there is room for."""
    fading = math.exp(-_BATCH / max(10 * len(prototypes.weights), _WEIGHT_MEMORY))
    for at in range(in_use(prototypes)):
        prototypes.weights[at] *= fading


@outlined
def _step_metric(state: LvqState) -> None:
    """Descend, bring Ω back to the identity's norm, and project everything anew."""
    metric, width, squares = state.metric, state.metric.shape[1], 0.0
    rate = state.metric_rate * math.sqrt(width / max(len(metric), 1))
    for row in range(len(metric)):
        for place in range(width):
            metric[row, place] -= min(max(rate * state.metric_gradient[row, place], -1.0), 1.0)
        for place in range(width) if len(metric) == 1 else range(row, row + 1):
            metric[row, place] += _PULL * state.metric_rate
        squares += dot(metric[row], metric[row])
    factor = math.sqrt(width / max(squares, _SMALLEST))
    for row in range(len(metric)):
        for place in range(width):
            metric[row, place], state.metric_gradient[row, place] = factor * metric[row, place], 0.0
    for points in (state.prototypes, state.window):
        for at in range(in_use(points)):
            project(metric, points.vectors[at], points.images[at])
