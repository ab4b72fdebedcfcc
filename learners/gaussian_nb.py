"""Gaussian naive Bayes: one axis-parallel Gaussian per class, in log space, with a variance floor.

Means and variances are updated by West's weighted form (1979) of Welford's method. Two departures from the textbook:
text features add a multinomial term over hashed tokens, and a class borrows a column's overall variance, worth
`prior_rows` rows, so that its first few examples do not make it certain.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from learners.compiled import Array, inner
from learners.contract import Example, Shape, learns, predicts, slot_of
from learners.probability import softmax
from learners.reasons import Explaining, begin_reasons, offer, offer_text
from learners.scaling import pulled_in

_SMOOTHING = 0.5


class GaussianState(NamedTuple):
    class_weights: Array
    """(classes,)"""
    weights: Array
    """(classes, numbers): of the rows in which the column was present."""
    means: Array
    """(classes, numbers)"""
    variances: Array
    """(classes, numbers)"""
    token_weights: Array
    """(2 ** hash_bits,), by token and class."""
    token_seen: Array
    """(2 ** hash_bits,), by token."""
    text_weights: Array
    """(classes, texts)"""
    text_distinct: Array
    """(texts,)"""
    variance_floor: float
    least_variance: float
    prior_rows: float
    forget_outliers: bool


class ExplainedGaussianState(GaussianState):
    """A class of its own, so that a model without reasons has no code for them."""


class GaussianNaiveBayes(Explaining, frozen=True):
    variance_floor: Annotated[float, Meta(gt=0, le=1)] = 0.01
    """As a share of the column's variance over all classes."""
    least_variance: Annotated[float, Meta(ge=0, le=1e100)] = 0.0
    """In the features' own units."""
    prior_rows: Annotated[float, Meta(ge=0, le=1e9)] = 0.5
    hash_bits: Annotated[int, Meta(ge=4, le=28)] = 18

    tasks = ("binary", "multiclass")
    tunable = ("variance_floor", "least_variance", "prior_rows", "reasons")

    def allocate(self, shape: Shape) -> GaussianState:
        per_number, slots = (shape.classes, shape.numbers), 2**self.hash_bits if shape.texts else 0
        return (ExplainedGaussianState if self.reasons else GaussianState)(
            class_weights=np.zeros(shape.classes),
            weights=np.zeros(per_number),
            means=np.zeros(per_number),
            variances=np.zeros(per_number),
            token_weights=np.zeros(slots),
            token_seen=np.zeros(slots, np.bool_),
            text_weights=np.zeros((shape.classes, shape.texts)),
            text_distinct=np.zeros(shape.texts),
            variance_floor=float(self.variance_floor),
            least_variance=float(self.least_variance),
            prior_rows=float(self.prior_rows),
            forget_outliers=self.scale,
        )


@predicts(GaussianState, inline=True)
@inner
def predict(state: GaussianState, example: Example, outputs: Array) -> None:
    for label in range(len(outputs)):
        prior = math.log(state.class_weights[label]) if state.class_weights[label] else -math.inf
        outputs[label] = prior + _numbers_log_density(state, example, label) + _text_log_mass(state, example, label)
    softmax(outputs)


@predicts(ExplainedGaussianState)
def explain(state: GaussianState, example: Example, outputs: Array) -> None:
    """A feature's term is its log likelihood ratio."""
    predict(state, example, outputs)
    (best, second), total = begin_reasons(example.notes, outputs), 0.0
    for at, column in enumerate(example.columns):
        if example.scales[column]["variance"] > 0:
            mean, variance = _moments(state, example, best, column)
            other_mean, other_variance = _moments(state, example, second, column)
            nearer = (example.raw[at] - other_mean) ** 2 / other_variance - (example.raw[at] - mean) ** 2 / variance
            offer(example.notes, column, (nearer + math.log(other_variance / variance)) / 2)
    for at in range(len(example.tokens)):
        total += _token_log_mass(state, example, best, at) - _token_log_mass(state, example, second, at)
        total = offer_text(example, at, total)


@learns(ExplainedGaussianState)
@learns(GaussianState, inline=True)
def learn(state: GaussianState, example: Example, target: float, weight: float) -> None:
    label = int(target)
    state.class_weights[label] += weight
    for at, column in enumerate(example.columns):
        if not _knows(state, example, label, column):
            state.weights[label, column] = state.means[label, column] = state.variances[label, column] = 0.0
        state.weights[label, column] += weight
        share = weight / state.weights[label, column]
        difference = example.raw[at] - state.means[label, column]
        state.means[label, column] += share * difference
        state.variances[label, column] = (1 - share) * (state.variances[label, column] + share * difference**2)
    for at, column in enumerate(example.text_columns):
        state.text_distinct[column] += not state.token_seen[_slot(state, example.tokens[at], 0)]
        state.token_seen[_slot(state, example.tokens[at], 0)] = True
        state.token_weights[_slot(state, example.tokens[at], label)] += weight
        state.text_weights[label, column] += weight


@inner
def _numbers_log_density(state: GaussianState, example: Example, label: int) -> float:
    distance, log_volume, volume = 0.0, 0.0, 1.0
    for at, column in enumerate(example.columns):
        scale = example.scales[column]
        if scale["variance"] == 0:
            continue
        mean, variance = _moments(state, example, label, column)
        distance += (example.raw[at] - mean) ** 2 / variance
        # A logarithm costs more than all the rest, so take one only when the product nears its limits.
        volume *= variance / scale["variance"]
        if not 1e-100 < volume < 1e100:
            log_volume, volume = log_volume + math.log(volume), 1.0
    return -0.5 * (distance + log_volume + math.log(volume))


@inner
def _moments(state: GaussianState, example: Example, label: int, column: int) -> tuple[float, float]:
    scale = example.scales[column]
    mean, variance = scale["mean"], scale["variance"]
    if _knows(state, example, label, column):
        rows, mean = state.weights[label, column], state.means[label, column]
        borrowed = state.prior_rows / (rows + state.prior_rows)
        variance = (1 - borrowed) * state.variances[label, column] + borrowed * variance
        variance = max(variance, state.variance_floor * scale["variance"])
    return mean, max(variance, state.least_variance)


@inner
def _text_log_mass(state: GaussianState, example: Example, label: int) -> float:
    total = 0.0
    for at in range(len(example.tokens)):
        total += _token_log_mass(state, example, label, at)
    return total


@inner
def _token_log_mass(state: GaussianState, example: Example, label: int, at: int) -> float:
    column, token = example.text_columns[at], example.tokens[at]
    if not state.token_seen[_slot(state, token, 0)]:
        return 0.0
    matching = state.token_weights[_slot(state, token, label)] + _SMOOTHING
    return math.log(matching / (state.text_weights[label, column] + _SMOOTHING * (state.text_distinct[column] + 1)))


@inner
def _knows(state: GaussianState, example: Example, label: int, column: int) -> bool:
    """False before the class has met the column, and when it holds an outlier from before the scaler could tell."""
    if state.weights[label, column] == 0:
        return False
    scale, mean = example.scales[column], state.means[label, column]
    reach = pulled_in(scale, math.inf) - pulled_in(scale, -math.inf)
    plausible = abs(mean - scale["mean"]) <= reach and state.variances[label, column] <= reach * reach
    return bool(plausible or not state.forget_outliers)


@inner
def _slot(state: GaussianState, token: int, label: int) -> int:
    return slot_of(token, label, len(state.token_weights))
