"""Online Random Forest (Saffari, Leistner, Santner, Godec and Bischof 2009).

Each tree learns an example a Poisson number of times. A leaf with enough examples draws random tests, and splits on
the best if its Gini gain is large enough. A tree whose error has risen is discarded at random. Departures:

- A leaf keeps its examples, in a window that all trees share, instead of class counts for each test. Memory then does
  not grow with the tests, thresholds are drawn within the leaf's own range, and children inherit the examples.
- A tree is judged by how far its recent error lies above its usual one, both measured before it learns. The paper's
  out-of-bag error would keep discarding trees on a problem that is merely hard.
- A tree that has filled is discarded too, on average after as long again as it took to fill, and a leaf's counts fade.
- The mean vote is sharpened by a power that is learned online.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from learners.arrays import State
from learners.compiled import Array, inner, outlined
from learners.contract import Example, Learner, Shape, learns, predicts
from learners.randomness import generator, uniform
from learners.slope import unit_slope
from learners.trees.nodes import NODE, descend, make_leaf, make_split
from learners.trees.random_tests import Sample, best_random_test, empty_sample
from learners.trees.votes import learn_power, to_probabilities
from learners.trees.window import Window, empty_window, fill_raw, mark_new_places_missing, remember

_LEAF = np.dtype([("newest", "<i8"), ("rows", "<i4"), ("tried_at", "<i4"), ("weight", "<f8")])
_TREE = np.dtype([("splits", "<i8"), ("age", "<i8"), ("growing", "<i8"), ("recent", "<f8"), ("usual", "<f8")])
_JUDGED_ROWS = 200
_LEAF_MEMORY = 1024
_RECENT_ROWS, _USUAL_ROWS, _TOLERATED_RISE = 300, 5000, 0.05


class _Work(NamedTuple):
    vector: Array
    votes: Array
    sample: Sample


class ForestState(NamedTuple):
    nodes: Array
    """(trees, 2 * max_leaves - 1). A leaf's number is its place in `leaves` and `counts`."""
    leaves: Array
    """(trees, max_leaves)"""
    counts: Array
    """(trees, max_leaves, classes)"""
    trees: Array
    """(trees,)"""
    window: Window
    copies: Array
    """(window, trees): how many times a tree learned the example."""
    older: Array
    """(window, trees): chains a leaf's examples from its `newest` back. A link is an example's number plus 1."""
    power: Array
    random: Array
    work: _Work
    tests: int
    min_samples: int
    min_gain: float
    bagging: float
    discard_rate: float


class OnlineRandomForest(Learner, frozen=True):
    trees: Annotated[int, Meta(ge=1, le=1000)] = 20
    tests: Annotated[int, Meta(ge=1, le=10_000)] = 50
    min_samples: Annotated[int, Meta(ge=2, le=_JUDGED_ROWS)] = 8
    min_gain: Annotated[float, Meta(ge=0, lt=1)] = 0.02
    bagging: Annotated[float, Meta(gt=0, le=20)] = 1.0
    discard_rate: Annotated[float, Meta(ge=0, le=1)] = 0.03
    max_leaves: Annotated[int, Meta(ge=2, le=100_000)] = 2000
    window: Annotated[int, Meta(ge=_JUDGED_ROWS, le=1_000_000)] = 8000
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0

    tasks = ("binary", "multiclass")
    tunable = ("tests", "min_samples", "min_gain", "bagging", "discard_rate")

    def allocate(self, shape: Shape) -> ForestState:
        return ForestState(
            nodes=np.zeros((self.trees, 2 * self.max_leaves - 1), NODE),
            leaves=np.zeros((self.trees, self.max_leaves), _LEAF),
            counts=np.zeros((self.trees, self.max_leaves, shape.classes), np.float32),
            trees=np.zeros(self.trees, _TREE),
            window=empty_window(self.window, shape.width),
            copies=np.zeros((self.window, self.trees), np.uint8),
            older=np.zeros((self.window, self.trees), np.int64),
            power=unit_slope(),
            random=generator(self.seed),
            work=_Work(np.zeros(shape.width), np.zeros(shape.classes), empty_sample(_JUDGED_ROWS, shape.classes)),
            tests=self.tests,
            min_samples=self.min_samples,
            min_gain=float(self.min_gain),
            bagging=float(self.bagging),
            discard_rate=float(self.discard_rate),
        )

    def grow(self, state: State, shape: Shape) -> State:
        grown = super().grow(state, shape)
        mark_new_places_missing(grown.window, state.window)  # type: ignore[attr-defined]
        return grown


@predicts(ForestState)
def predict(state: ForestState, example: Example, outputs: Array) -> None:
    fill_raw(example, state.work.vector)
    outputs[:] = 0
    for tree in range(len(state.trees)):
        _vote(state, tree, state.nodes[tree, descend(state.nodes[tree], state.work.vector)]["number"], outputs)
    to_probabilities(state.power, outputs)


@learns(ForestState)
def learn(state: ForestState, example: Example, target: float, weight: float) -> None:
    label, votes = int(target), state.work.votes
    slot = remember(state.window, example, label, weight)
    votes[:] = 0
    for tree in range(len(state.trees)):
        node = descend(state.nodes[tree], state.window.vectors[slot])
        number = state.nodes[tree, node]["number"]
        leaf = state.leaves[tree, number]
        _vote(state, tree, number, votes)
        _track_error(state, tree, 1 - state.counts[tree, number, label] / leaf["weight"] if leaf["weight"] else 1.0)
        # A tree never skips its first example, so the forest has a vote from its first label on.
        state.copies[slot, tree] = max(_poisson(state.random, state.bagging), state.trees[tree]["age"] == 1)
        if state.copies[slot, tree]:
            state.older[slot, tree], leaf["newest"] = leaf["newest"], state.window.seen[0]
            _count(state, tree, number, slot)
            if _is_due(state, tree, number, label):
                _try_split(state, tree, node)
        if uniform(state.random) < _discard_chance(state, tree):
            _discard(state, tree)
    learn_power(state.power, votes, label)


@inner
def _vote(state: ForestState, tree: int, number: int, votes: Array) -> None:
    if state.leaves[tree, number]["weight"]:
        share = 1 / state.leaves[tree, number]["weight"]
        for label in range(len(votes)):
            votes[label] += share * state.counts[tree, number, label]


@inner
def _poisson(random: Array, mean: float) -> int:
    count, chance, rest = 0, math.exp(-mean), uniform(random)
    while rest >= chance and count < 255:
        count += 1
        rest, chance = rest - chance, chance * mean / count
    return count


@inner
def _count(state: ForestState, tree: int, number: int, slot: int) -> None:
    leaf, weight = state.leaves[tree, number], np.float32(state.copies[slot, tree] * state.window.weights[slot])
    state.counts[tree, number, state.window.labels[slot]] += weight
    leaf["weight"] += weight
    leaf["rows"] += 1
    if leaf["rows"] == _LEAF_MEMORY:
        leaf["rows"], leaf["tried_at"], leaf["weight"] = _LEAF_MEMORY // 2, leaf["tried_at"] // 2, leaf["weight"] / 2
        for label in range(state.counts.shape[2]):
            state.counts[tree, number, label] /= 2


@inner
def _is_due(state: ForestState, tree: int, number: int, label: int) -> bool:
    """After a failure a leaf waits for a quarter more examples, which keeps the cost per example flat."""
    leaf = state.leaves[tree, number]
    enough = leaf["rows"] >= max(state.min_samples, 1.25 * leaf["tried_at"])
    mixed = state.counts[tree, number, label] < 0.999 * leaf["weight"]
    return bool(enough and mixed and not _is_full(state, tree) and state.window.vectors.shape[1] > 0)


@outlined
def _try_split(state: ForestState, tree: int, node: int) -> None:
    number = state.nodes[tree, node]["number"]
    state.leaves[tree, number]["tried_at"] = state.leaves[tree, number]["rows"]
    rows = _gather(state, tree, number)
    if rows >= state.min_samples:
        gain, place, threshold = best_random_test(state.window, state.work.sample, rows, state.tests, state.random)
        if gain > state.min_gain:
            _split(state, tree, node, place, threshold)


@inner
def _gather(state: ForestState, tree: int, number: int) -> int:
    """Put a leaf's newest examples in the sample, and return how many there are."""
    sample, link, rows = state.work.sample, state.leaves[tree, number]["newest"], 0
    while _in_window(state, link) and rows < len(sample.slots):
        slot = (link - 1) % len(state.older)
        sample.slots[rows], sample.weights[rows] = slot, state.copies[slot, tree] * state.window.weights[slot]
        link, rows = state.older[slot, tree], rows + 1
    return rows


@inner
def _split(state: ForestState, tree: int, node: int, place: int, threshold: float) -> None:
    state.trees[tree]["splits"] += 1
    low, high = int(state.nodes[tree, node]["number"]), state.trees[tree]["splits"]
    link, low_end, high_end = state.leaves[tree, low]["newest"], -1, -1
    make_split(state.nodes[tree], node, place, threshold, 2 * high - 1)
    _new_leaf(state, tree, 2 * high - 1, low)
    _new_leaf(state, tree, 2 * high, high)
    while _in_window(state, link):
        slot = (link - 1) % len(state.older)
        if state.window.vectors[slot, place] > threshold:
            number, end, high_end = high, high_end, slot
        else:
            number, end, low_end = low, low_end, slot
        if end < 0:
            state.leaves[tree, number]["newest"] = link
        else:
            state.older[end, tree] = link
        link, state.older[slot, tree] = state.older[slot, tree], 0
        _count(state, tree, number, slot)


@inner
def _in_window(state: ForestState, link: int) -> bool:
    return bool(link > max(0, state.window.seen[0] - len(state.older)))


@inner
def _new_leaf(state: ForestState, tree: int, node: int, number: int) -> None:
    make_leaf(state.nodes[tree], node, number)
    leaf = state.leaves[tree, number]
    leaf["newest"] = leaf["rows"] = leaf["tried_at"] = leaf["weight"] = 0
    state.counts[tree, number] = 0


@inner
def _is_full(state: ForestState, tree: int) -> bool:
    return bool(state.trees[tree]["splits"] + 1 == state.leaves.shape[1])


@inner
def _track_error(state: ForestState, tree: int, error: float) -> None:
    record = state.trees[tree]
    record["age"] += 1
    record["growing"] += not _is_full(state, tree)
    record["recent"] += (error - record["recent"]) / min(record["age"], _RECENT_ROWS)
    record["usual"] += (error - record["usual"]) / min(record["age"], _USUAL_ROWS)


@inner
def _discard_chance(state: ForestState, tree: int) -> float:
    record = state.trees[tree]
    rise = max(0.0, record["recent"] - record["usual"] - _TOLERATED_RISE)
    return float(state.discard_rate * rise + _is_full(state, tree) / record["growing"])


@inner
def _discard(state: ForestState, tree: int) -> None:
    record = state.trees[tree]
    record["splits"] = record["age"] = record["growing"] = 0
    _new_leaf(state, tree, 0, 0)
