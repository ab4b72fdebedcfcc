"""A neural network with two hidden layers of rectified units, trained by back-propagation (Rumelhart et al. 1986).

Each label is one gradient step, followed by a few on remembered examples (Lin 1992). Predictions come from a running
average of the weights (Polyak, Juditsky 1992), which takes out the noise of steps that never shrink. A string adds a
learned vector, found by its hash, to the first layer. A step is shortened where it would overshoot.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from learners.blend.layers import add, add_outer, average, combine, dot, dot_then_add, rectify
from learners.blend.memory import Memory, allocate_memory, held, own_units, remember, standard_units
from learners.blend.rows import (
    allocate_strings,
    number_place,
    places_of,
    row_to_learn,
    row_to_predict,
    string_notes,
    text_place,
)
from learners.compiled import Array, inner, outlined
from learners.contract import Example, Learner, Shape, learns, predicts, slot_of
from learners.probability import softmax
from learners.randomness import below, generator, uniform
from learners.scaling import DEVIATIONS, standardised

_STRING_SLOTS = 2**13
_AVERAGE_EVERY = 8
_AVERAGE_OVER = 150
_WEIGHT_DECAY = 1e-3
_STRING_DROPOUT = 0.3
"""In replay, so that the network does not learn rare strings by heart."""
_WEIGHT_MEMORY = 1000


class Layers(NamedTuple):
    """Row 0 of `first` and of `second` is a bias. The last layer has a row per output, and its bias at 0."""

    first: Array
    second: Array
    last: Array


class _Work(NamedTuple):
    row: Array
    inputs: Array
    string_slots: Array
    hidden: Array
    """(4, 1 + units): a 1 and then each layer's activations; then each layer's gradients."""
    active: Array
    outputs: Array


class NetworkState(NamedTuple):
    memory: Memory
    layers: Layers
    averaged: Layers
    strings: Array
    vectors: Array
    mean_weight: Array
    random: Array
    work: _Work
    replays: int
    learning_rate: float


class Network(Learner, frozen=True):
    units: Annotated[int, Meta(ge=1, le=4096)] = 32
    replays: Annotated[int, Meta(ge=0, le=1000)] = 4
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 0.015
    memory: Annotated[int, Meta(ge=16, le=10**7)] = 8000
    keeps_past: bool = True
    """Whether the memory holds a sample of the distant past, or only the latest examples."""
    seed: Annotated[int, Meta(ge=0)] = 0

    tunable = ("replays", "learning_rate")

    def notes(self, shape: Shape) -> int:
        return string_notes(shape)

    def allocate(self, shape: Shape) -> NetworkState:
        outputs, units = max(shape.classes, 1), self.units
        work = _Work(
            row=np.zeros(places_of(shape)),
            inputs=np.ones(1 + shape.numbers, np.float32),
            string_slots=np.zeros(shape.texts, np.int64),
            hidden=np.ones((4, 1 + units), np.float32),
            active=np.zeros(1 + units, np.uint32),
            outputs=np.zeros(outputs),
        )
        return NetworkState(
            memory=allocate_memory(shape, self.memory, self.scale, thins=self.keeps_past),
            layers=self._first_layers(shape),
            averaged=self._first_layers(shape),
            strings=allocate_strings(shape),
            vectors=np.zeros((_STRING_SLOTS if shape.texts else 0, units), np.float32),
            mean_weight=np.zeros(1),
            random=generator(self.seed),
            work=work,
            replays=self.replays,
            learning_rate=float(self.learning_rate),
        )

    def _first_layers(self, shape: Shape) -> Layers:
        random = np.random.default_rng(self.seed)
        second = random.normal(0, self.units**-0.5, (1 + self.units, self.units))
        first = random.normal(0, (4 + shape.numbers) ** -0.5, (1 + shape.numbers, self.units))
        last = np.zeros((max(shape.classes, 1), 1 + self.units))
        return Layers(*(layer.astype(np.float32) for layer in (first, second, last)))


@predicts(NetworkState)
def predict(state: NetworkState, example: Example, outputs: Array) -> None:
    row_to_predict(state.strings, example, state.work.row)
    _take_inputs(state, example, 0.0)
    _forward(state.averaged, state.vectors, state.work, state.memory.classes)
    for at, output in enumerate(state.work.outputs):
        outputs[at] = output


@learns(NetworkState)
def learn(state: NetworkState, example: Example, label: float, weight: float) -> None:
    memory, work = state.memory, state.work
    row_to_learn(state.strings, example, own_units(example, label), work.row)
    _take_inputs(state, example, 0.0)
    _forward(state.layers, state.vectors, work, memory.classes)
    slot = remember(memory, example, work.row, label, weight, work.outputs[int(label)] if memory.classes else 1.0)
    state.mean_weight[0] += (memory.weights[slot] - state.mean_weight[0]) / min(memory.seen[0], _WEIGHT_MEMORY)
    _backward(state, example, slot)
    for _ in range(state.replays):
        slot = below(state.random, held(memory))
        for place in range(len(work.row)):
            work.row[place] = memory.features[place, slot]
        _take_inputs(state, example, _STRING_DROPOUT)
        _forward(state.layers, state.vectors, work, memory.classes)
        _backward(state, example, slot)
    if memory.seen[0] % _AVERAGE_EVERY == 0 or memory.seen[0] < _AVERAGE_EVERY:
        share = min(_AVERAGE_EVERY / min(memory.seen[0] / 8, _AVERAGE_OVER), 1.0)
        kept = math.exp(-_AVERAGE_EVERY * (1 + state.replays) * state.learning_rate * _WEIGHT_DECAY)
        average(state.layers.first, state.averaged.first, share, kept)
        average(state.layers.second, state.averaged.second, share, kept)
        average(state.layers.last, state.averaged.last, share, kept)


@inner
def _take_inputs(state: NetworkState, example: Example, dropout: float) -> None:
    work = state.work
    for column in range(len(work.inputs) - 1):
        value = work.row[number_place(example, column)]
        work.inputs[1 + column] = 0.0 if math.isnan(value) else standardised(example.scales[column], value)
    for column in range(len(work.string_slots)):
        token = work.row[text_place(example, column)]
        absent = math.isnan(token) or (dropout > 0 and uniform(state.random) < dropout)
        work.string_slots[column] = -1 if absent else slot_of(int(token), 0, len(state.vectors))


@outlined
def _forward(layers: Layers, vectors: Array, work: _Work, classes: int) -> None:
    lower, upper = work.hidden[0, 1:], work.hidden[1, 1:]
    combine(layers.first, work.inputs, lower)
    for slot in work.string_slots:
        if slot >= 0:
            add(lower, vectors[slot], 1.0)
    rectify(lower)
    combine(layers.second, work.hidden[0], upper)
    rectify(upper)
    for output in range(len(work.outputs)):
        work.outputs[output] = dot(layers.last[output], work.hidden[1])
    if classes:
        softmax(work.outputs)


@inner
def _backward(state: NetworkState, example: Example, slot: int) -> None:
    """One step down the loss of the example that last went forward."""
    memory, errors = state.memory, state.work.outputs
    if memory.classes:
        errors[int(memory.labels[slot])] -= 1
    else:
        errors[0] = min(
            max(errors[0] - standard_units(example, memory.labels[slot], memory.scaled), -DEVIATIONS), DEVIATIONS
        )
    rate = state.learning_rate * memory.weights[slot] / state.mean_weight[0]
    _descend(state.layers, state.vectors, state.work, rate, 4.0 if memory.classes else 1.0)


@outlined
def _descend(layers: Layers, vectors: Array, work: _Work, rate: float, reach: float) -> None:
    """`work.outputs` holds the errors."""
    lower, upper, lower_gradient, upper_gradient = work.hidden[0], work.hidden[1], work.hidden[2], work.hidden[3]
    rate = min(rate, reach / np.float64(dot(upper, upper) + dot(lower, lower)))
    upper_gradient[:] = 0
    for output, error in enumerate(work.outputs):
        if abs(error) > 1e-4:
            add(upper_gradient, layers.last[output], error)
            add(layers.last[output], upper, -rate * error)
    for unit in range(len(upper)):
        upper_gradient[unit] *= upper[unit] > 0
    count = 0
    for unit in range(len(lower)):
        lower_gradient[unit], work.active[count] = 0, unit
        count += lower[unit] > 0
    for unit in work.active[:count]:
        lower_gradient[unit] = dot_then_add(layers.second[unit], upper_gradient[1:], np.float32(-rate * lower[unit]))
    add_outer(layers.first, work.inputs, lower_gradient[1:], np.float32(-rate))
    for string in work.string_slots:
        if string >= 0:
            add(vectors[string], lower_gradient[1:], -rate)
