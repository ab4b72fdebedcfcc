"""Extremely randomised trees (Geurts, Ernst, Wehenkel 2006) that are regrown in turn from the latest examples.

The paper's forest is a batch learner. Here the oldest tree is replaced every few labels, by one grown on the whole
memory, and between times every label is added to the leaves that it falls in. The trees are grown more often while the
stream is young, because each label then changes more.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from learners.blend.growing import NODE, Nursery, allocate_nursery, find_leaves, grow_tree
from learners.blend.memory import Memory, allocate_memory, held, own_units, remember, standard_units
from learners.blend.rows import allocate_strings, places_of, row_to_learn, row_to_predict, string_notes
from learners.compiled import Array, inner, outlined
from learners.contract import Example, Learner, Shape, learns, predicts
from learners.randomness import generator

_YOUTH, _YOUTH_OF_TWO_CLASSES = 192, 40
"""At first this many trees are grown as the labels grow e-fold, and fewer as the memory fills and trees cost more.

Two classes lose little by older trees, which have no leaves for a new class or a new range of labels.
"""
_LEAF_MEMORY = 20


class _Work(NamedTuple):
    row: Array
    outputs: Array
    walking: Array
    reached: Array
    nursery: Nursery


class ForestState(NamedTuple):
    memory: Memory
    nodes: Array
    """(trees, nodes)"""
    leaves: Array
    """(trees, leaves, 1 + outputs): a leaf's weight, then its classes' shares or its mean label."""
    label_scales: Array
    """(trees, 2): the mean and the deviation that each tree's leaves are standardised by."""
    strings: Array
    grown: Array
    """(2,): how many trees have been grown, and the labels since the last."""
    random: Array
    work: _Work
    tries: int
    interval: int


class Forest(Learner, frozen=True):
    trees: Annotated[int, Meta(ge=1, le=1000)] = 32
    memory: Annotated[int, Meta(ge=16, le=10**7)] = 8000
    interval: Annotated[int, Meta(ge=1)] = 768
    seed: Annotated[int, Meta(ge=0)] = 0
    tries: Annotated[float, Meta(gt=0, le=1000)] = 2.0
    """Random splits per node, as a multiple of the root of the number of features."""

    tasks = ("binary", "multiclass")
    tunable = ("interval", "tries")

    def notes(self, shape: Shape) -> int:
        return string_notes(shape)

    def allocate(self, shape: Shape) -> ForestState:
        outputs, leaves, places = max(shape.classes, 1), self.memory // 4, places_of(shape)
        nursery = allocate_nursery(self.memory, 2 * leaves - 1, outputs)
        walking, reached = np.zeros(self.trees, np.uint32), np.zeros(self.trees, np.uint32)
        return ForestState(
            memory=allocate_memory(shape, self.memory, self.scale, thins=False),
            nodes=np.zeros((self.trees, 2 * leaves - 1), NODE),
            leaves=np.zeros((self.trees, leaves, 1 + outputs), np.float32),
            label_scales=np.zeros((self.trees, 2)),
            strings=allocate_strings(shape),
            grown=np.zeros(2, np.int64),
            random=generator(self.seed),
            work=_Work(np.zeros(places), np.zeros(outputs), walking, reached, nursery),
            tries=math.ceil(self.tries * math.sqrt(places)),
            interval=self.interval,
        )


@predicts(ForestState)
def predict(state: ForestState, example: Example, outputs: Array) -> None:
    row_to_predict(state.strings, example, state.work.row)
    _average_leaves(state, outputs[: len(state.work.outputs)])
    if not state.memory.classes:
        outputs[0] = standard_units(example, outputs[0], state.memory.scaled)


@learns(ForestState)
def learn(state: ForestState, example: Example, label: float, weight: float) -> None:
    memory, work = state.memory, state.work
    row_to_learn(state.strings, example, own_units(example, label), work.row)
    _average_leaves(state, work.outputs)
    slot = remember(memory, example, work.row, label, weight, work.outputs[int(label)] if memory.classes else 1.0)
    for tree in range(_standing(state)):
        mean, deviation = state.label_scales[tree, 0], state.label_scales[tree, 1]
        value = (memory.labels[slot] - mean) / deviation if deviation else 0.0
        _add_to_leaf(state, state.leaves[tree, work.reached[tree]], value, memory.weights[slot])
    state.grown[1] += 1
    youth = _YOUTH_OF_TWO_CLASSES if memory.classes == 2 else _YOUTH
    if state.grown[1] >= min(memory.seen[0] // youth * (1 + memory.seen[0] / len(memory.labels)), state.interval):
        _regrow(state, example, state.grown[0] % len(state.nodes))
        state.grown[0], state.grown[1] = state.grown[0] + 1, 0


@inner
def _standing(state: ForestState) -> int:
    return int(min(state.grown[0], len(state.nodes)))


@outlined
def _average_leaves(state: ForestState, outputs: Array) -> None:
    trees, reached = _standing(state), state.work.reached
    outputs[:] = 0.0
    find_leaves(state.nodes, state.work.row, state.work.walking, reached[:trees])
    for tree in range(trees):
        mean, deviation = state.label_scales[tree, 0], state.label_scales[tree, 1]
        for output in range(len(outputs)):
            outputs[output] += mean + deviation * state.leaves[tree, reached[tree], 1 + output]
    # Shares in single precision do not quite add up to 1.
    total = outputs.sum() if state.memory.classes else trees
    for output in range(len(outputs) if trees else 0):
        outputs[output] /= total


@inner
def _add_to_leaf(state: ForestState, leaf: Array, label: float, weight: float) -> None:
    leaf[0] = leaf[0] * (1 - 1 / _LEAF_MEMORY) + weight
    share = min(weight / leaf[0], 1.0)
    for output in range(len(leaf) - 1):
        target = np.float64(output == label) if state.memory.classes else label
        leaf[1 + output] += share * (target - leaf[1 + output])


@outlined
def _regrow(state: ForestState, example: Example, tree: int) -> None:
    memory, nursery = state.memory, state.work.nursery
    for slot in range(held(memory)):
        case, label, weight = nursery.cases[slot], memory.labels[slot], memory.weights[slot]
        case["output"], case["weight"] = int(label) if memory.classes else 0, weight
        case["amount"] = weight if memory.classes else weight * standard_units(example, label, memory.scaled)
    state.label_scales[tree, 0], state.label_scales[tree, 1] = example.label_mean, example.label_deviation
    grow_tree(nursery, held(memory), memory.features, state.tries, state.random, state.nodes[tree], state.leaves[tree])
