"""Gradient descent that touches only the weights of an example's own terms.

The terms are a bias, each standardised number, a presence term for each number that is sometimes missing, a 1 for each
hashed string (Weinberger et al. 2009), and the interactions. A weight's momentum and penalty wait while it is unused.

Three departures keep it working untuned: the rate of the numbers' weights is divided by the root of how many numbers
an example has; under squared loss a step that is not adaptive stops at the label instead of overshooting it; and in
regression, where a gradient grows with the square of the features, an example that is far out counts for less.
"""

import math
from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner, outlined
from learners.contract import Example, Shape, learns, predicts, slot_of
from learners.dense import dot
from learners.linear.interactions import Interactions, cross
from learners.linear.losses import SQUARED, Objective, calibrate, first_margin, to_derivatives, to_outputs
from learners.linear.rules import ADAGRAD, CELLS, MOMENTUM, NESTEROV, SGD, VALUE, Rule, move, move_row_by_adagrad
from learners.reasons import begin_reasons, offer, offer_text

_FAR_MEAN_SQUARE = 4.0
_BATCH_GRADIENT, _BATCH_RATE = -2, -1


class Schedule(NamedTuple):
    rate: float
    decay: float
    batch_size: int


@inner
def rate_at(schedule: Schedule, examples: int) -> float:
    """For the step that this many examples lead up to."""
    if not schedule.decay:
        return schedule.rate
    return float(schedule.rate * ((examples - 1) // schedule.batch_size + 1.0) ** -schedule.decay)


class _Work(NamedTuple):
    margins: Array
    interactions: Interactions


class LinearState(NamedTuple):
    """A weight's cells are its rule's and, with batches, two more: its gradient so far, and its rate or else 0."""

    bias: Array
    """(margins, cells)"""
    numbers: Array
    """(margins, cells, numbers)"""
    presence: Array
    """(margins, cells, numbers)"""
    hashed: Array
    """(2 ** hash_bits, cells), shared by all margins."""
    waiting_slots: Array
    """Those of `hashed` that this batch has used."""
    waiting: Array
    """(1,) how many they are."""
    examples: Array
    """(1,)"""
    objective: Objective
    work: _Work
    rule: Rule
    schedule: Schedule
    limits_leverage: bool


class ExplainedLinearState(LinearState):
    """A class of its own, so that a model without reasons has no code for them."""


def sparse_state(
    shape: Shape, objective: Objective, rule: Rule, schedule: Schedule, crossed: Interactions, slots: int, scaled: bool
) -> LinearState:
    margins, batched = max(shape.classes, 1), schedule.batch_size > 1
    cells, slots = CELLS[rule.kind] + 2 * batched, slots if shape.texts or len(crossed.pairs) else 0
    return LinearState(
        bias=np.zeros((margins, cells)),
        numbers=np.zeros((margins, cells, shape.numbers)),
        presence=np.zeros((margins, cells, shape.numbers)),
        hashed=np.zeros((slots, cells)),
        waiting_slots=np.zeros(slots * batched, np.int32),
        waiting=np.zeros(1, np.int64),
        examples=np.zeros(1, np.int64),
        objective=objective,
        work=_Work(np.zeros(margins), crossed),
        rule=rule,
        schedule=schedule,
        limits_leverage=scaled and not shape.classes,
    )


@predicts(LinearState, inline=True)
@inner
def predict(state: LinearState, example: Example, outputs: Array) -> None:
    margins = outputs[: len(state.bias)]
    _margins(state, example, state.work.interactions.terms[: _cross(state, example)], margins)
    to_outputs(state.objective, margins)


@predicts(ExplainedLinearState)
def explain(state: LinearState, example: Example, outputs: Array) -> None:
    """A feature's term is what it adds to the likeliest class's lead, or to the predicted value."""
    predict(state, example, outputs)
    best, second = begin_reasons(example.notes, outputs[: len(state.bias)])
    unit, rival, total = example.label_deviation, 1.0 if state.objective.classes else 0.0, 0.0
    for at, column in enumerate(example.columns):
        term = _number_term(state, example, best, at) - rival * _number_term(state, example, second, at)
        offer(example.notes, column, unit * term)
    for at, token in enumerate(example.tokens):
        total += unit * (_token_term(state, token, best) - rival * _token_term(state, token, second))
        total = offer_text(example, at, total)


@inner
def _number_term(state: LinearState, example: Example, output: int, at: int) -> float:
    column = example.columns[at]
    presence = state.presence[output, VALUE, column] * _missing_share(example, column)
    return float(state.numbers[output, VALUE, column] * example.values[at] + presence)


@inner
def _token_term(state: LinearState, token: int, output: int) -> float:
    weight = state.hashed[slot_of(token, output, len(state.hashed)), VALUE]
    return float(weight) if output >= first_margin(state.objective) else 0.0


@learns(ExplainedLinearState)
@learns(LinearState, inline=True)
def learn(state: LinearState, example: Example, label: float, weight: float) -> None:
    state.examples[0] += 1
    rate, derivatives = rate_at(state.schedule, state.examples[0]), state.work.margins
    crossed = state.work.interactions.terms[: _cross(state, example)]
    if state.limits_leverage and len(example.values):
        weight /= max(dot(example.values, example.values) / len(example.values) / _FAR_MEAN_SQUARE, 1.0)
    if state.objective.loss == SQUARED and state.rule.kind in (SGD, MOMENTUM, NESTEROV):
        weight = min(weight, (1 - state.rule.momentum) / (rate * _squared_length_bound(example, crossed)))
    _margins(state, example, crossed, derivatives)
    calibrate(state.objective, derivatives, label)
    to_derivatives(state.objective, derivatives, label)
    for output in range(first_margin(state.objective), len(derivatives)):
        if derivatives[output] != 0 or state.rule.l2 or state.rule.momentum:
            _descend(state, example, crossed, output, weight * derivatives[output], rate)
    if state.schedule.batch_size > 1 and state.examples[0] % state.schedule.batch_size == 0:
        _finish_batch(state)


@inner
def _cross(state: LinearState, example: Example) -> int:
    pairs, terms = state.work.interactions
    return cross(pairs, example.named, terms) if len(pairs) else 0


@inner
def _margins(state: LinearState, example: Example, crossed: Array, margins: Array) -> None:
    margins[0] = 0.0
    for output in range(first_margin(state.objective), len(margins)):
        total = state.bias[output, VALUE]
        if example.complete:
            total += dot(example.values, state.numbers[output, VALUE])
        else:
            for at, column in enumerate(example.columns):
                total += state.numbers[output, VALUE, column] * example.values[at]
                if _sometimes_missing(example, column):
                    total += state.presence[output, VALUE, column] * _missing_share(example, column)
        for token in example.tokens:
            total += state.hashed[slot_of(token, output, len(state.hashed)), VALUE]
        for term in crossed:
            total += state.hashed[slot_of(term["token"], output, len(state.hashed)), VALUE] * term["value"]
        margins[output] = total


@inner
def _descend(state: LinearState, example: Example, crossed: Array, output: int, derivative: float, rate: float) -> None:
    rule, number_rate = state.rule, rate / math.sqrt(max(len(example.columns), 1))
    _take(state, state.bias[output], derivative, rate)
    if example.complete and rule.kind == ADAGRAD and not rule.l2 and state.schedule.batch_size == 1:
        move_row_by_adagrad(state.numbers[output], example.values, derivative, number_rate, rule.fading)
    else:
        for at, column in enumerate(example.columns):
            _take(state, state.numbers[output, :, column], derivative * example.values[at], number_rate)
            if _sometimes_missing(example, column):
                gradient = derivative * _missing_share(example, column)
                _take(state, state.presence[output, :, column], gradient, number_rate)
    for token in example.tokens:
        _take_hashed(state, slot_of(token, output, len(state.hashed)), derivative, rate)
    for term in crossed:
        _take_hashed(state, slot_of(term["token"], output, len(state.hashed)), derivative * term["value"], rate)


@inner
def _take(state: LinearState, weight: Array, gradient: float, rate: float) -> None:
    if state.schedule.batch_size == 1:
        move(state.rule, weight, gradient, rate)
    else:
        weight[_BATCH_GRADIENT] += gradient / state.schedule.batch_size
        weight[_BATCH_RATE] = rate


@inner
def _take_hashed(state: LinearState, slot: int, gradient: float, rate: float) -> None:
    if state.schedule.batch_size > 1 and not state.hashed[slot, _BATCH_RATE]:
        state.waiting_slots[state.waiting[0]] = slot
        state.waiting[0] += 1
    _take(state, state.hashed[slot], gradient, rate)


@inner
def _finish_batch(state: LinearState) -> None:
    for output in range(len(state.bias)):
        _release(state.rule, state.bias[output])
        for column in range(state.numbers.shape[2]):
            _release(state.rule, state.numbers[output, :, column])
            _release(state.rule, state.presence[output, :, column])
    for slot in state.waiting_slots[: state.waiting[0]]:
        _release(state.rule, state.hashed[slot])
    state.waiting[0] = 0


@outlined
def _release(rule: Rule, weight: Array) -> None:
    if weight[_BATCH_RATE]:
        move(rule, weight, weight[_BATCH_GRADIENT], weight[_BATCH_RATE])
        weight[_BATCH_GRADIENT] = weight[_BATCH_RATE] = 0.0


@inner
def _sometimes_missing(example: Example, column: int) -> bool:
    return bool(example.scales[column]["count"] < example.rows_seen)


@inner
def _missing_share(example: Example, column: int) -> float:
    """The presence term. It is near 1 for a rare column, and does not duplicate the bias for a usual one."""
    return float(1 - example.scales[column]["count"] / example.rows_seen)


@inner
def _squared_length_bound(example: Example, crossed: Array) -> float:
    """Hashed terms may all share one slot."""
    total, hashed = 1.0, float(len(example.tokens))
    for at, column in enumerate(example.columns):
        total += example.values[at] ** 2 + _missing_share(example, column) ** 2
    for term in crossed:
        hashed += abs(term["value"])
    return total + hashed * hashed
