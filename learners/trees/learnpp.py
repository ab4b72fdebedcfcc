"""Learn++ (Polikar, Udpa, Udpa and Honavar 2001), with CART as the weak learner.

Each chunk of examples gets its own trees. Each tree is fitted to a sample that is drawn toward the errors of the
chunk's trees so far, and all the trees of all chunks vote, each with the weight log((1 - error) / error). Departures:

- The newest chunk's trees replace the oldest's once there are `max_chunks`.
- Until the first chunk is complete, its trees are fitted afresh each time it doubles.
- A tree that errs on more than half the weight gets next to no vote, and is not fitted again, which might never end.
- The shares of the vote are sharpened by a power that is learned online.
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
from learners.trees.cart import Bench, empty_bench, grow_tree, sort_rows
from learners.trees.nodes import NODE, descend, heaviest
from learners.trees.votes import learn_power, to_probabilities
from learners.trees.window import Window, empty_window, fill_raw, mark_new_places_missing, remember

_LEAST_SAY = 1e-3


class _Work(NamedTuple):
    vector: Array
    votes: Array
    distribution: Array
    cumulative: Array
    draws: Array
    guesses: Array
    composite: Array
    """(chunk, classes): the votes of the chunk's trees so far on its own rows."""
    bench: Bench


class EnsembleState(NamedTuple):
    nodes: Array
    """(max_chunks, trees, 2 * chunk - 1). A leaf's number is its class."""
    says: Array
    """(max_chunks, trees): each tree's voting weight."""
    chunk: Window
    power: Array
    random: Array
    work: _Work
    draws: float


class LearnPlusPlus(Learner, frozen=True):
    chunk: Annotated[int, Meta(ge=2, le=100_000)] = 500
    trees: Annotated[int, Meta(ge=1, le=100)] = 5
    max_chunks: Annotated[int, Meta(ge=1, le=1000)] = 20
    draws: Annotated[float, Meta(gt=0, le=10)] = 3.0
    """A sample's size, as a multiple of the chunk's."""
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0

    tasks = ("binary", "multiclass")
    tunable = ("draws",)

    def allocate(self, shape: Shape) -> EnsembleState:
        return EnsembleState(
            nodes=np.zeros((self.max_chunks, self.trees, 2 * self.chunk - 1), NODE),
            says=np.zeros((self.max_chunks, self.trees)),
            chunk=empty_window(self.chunk, shape.width),
            power=unit_slope(),
            random=generator(self.seed),
            work=_Work(
                vector=np.zeros(shape.width),
                votes=np.zeros(shape.classes),
                distribution=np.zeros(self.chunk),
                cumulative=np.zeros(self.chunk),
                draws=np.zeros(self.chunk),
                guesses=np.zeros(self.chunk, np.int32),
                composite=np.zeros((self.chunk, shape.classes)),
                bench=empty_bench(self.chunk, shape.width, shape.classes),
            ),
            draws=float(self.draws),
        )

    def grow(self, state: State, shape: Shape) -> State:
        grown = super().grow(state, shape)
        mark_new_places_missing(grown.chunk, state.chunk)  # type: ignore[attr-defined]
        return grown


@predicts(EnsembleState)
def predict(state: EnsembleState, example: Example, outputs: Array) -> None:
    fill_raw(example, state.work.vector)
    _vote(state, state.work.vector, outputs)
    to_probabilities(state.power, outputs)


@learns(EnsembleState)
def learn(state: EnsembleState, example: Example, target: float, weight: float) -> None:
    slot = remember(state.chunk, example, int(target), weight)
    _vote(state, state.chunk.vectors[slot], state.work.votes)
    learn_power(state.power, state.work.votes, int(target))
    seen, size = state.chunk.seen[0], len(state.chunk.labels)
    if slot + 1 == size or (seen < size and seen & (seen - 1) == 0):
        _learn_chunk(state, (seen - 1) // size % len(state.says), slot + 1)


@inner
def _vote(state: EnsembleState, vector: Array, votes: Array) -> None:
    votes[:] = 0
    for group in range(len(state.says)):
        for member in range(state.says.shape[1]):
            if state.says[group, member]:
                tree = state.nodes[group, member]
                votes[tree[descend(tree, vector)]["number"]] += state.says[group, member]


@outlined
def _learn_chunk(state: EnsembleState, group: int, rows: int) -> None:
    work, vectors, labels = state.work, state.chunk.vectors[:rows], state.chunk.labels[:rows]
    distribution, guesses = work.distribution[:rows], work.guesses[:rows]
    sort_rows(work.bench, vectors)
    work.composite[:] = 0
    for row in range(rows):
        distribution[row] = state.chunk.weights[row]
    for member in range(state.says.shape[1]):
        tree = state.nodes[group, member]
        _draw_sample(state, distribution)
        grow_tree(tree, work.bench, labels, work.draws[:rows], state.random)
        for row in range(rows):
            guesses[row] = tree[descend(tree, vectors[row])]["number"]
        say = state.says[group, member] = max(-math.log(_error_odds(distribution, guesses, labels)), _LEAST_SAY)
        for row in range(rows):
            work.composite[row, guesses[row]] += say
            guesses[row] = heaviest(work.composite[row])
        _favour_errors(distribution, guesses, labels)


@inner
def _draw_sample(state: EnsembleState, distribution: Array) -> None:
    """Normalise the distribution, and count each row's draws from it, with replacement."""
    cumulative, total, reached = state.work.cumulative[: len(distribution)], distribution.sum(), 0.0
    for row in range(len(distribution)):
        distribution[row] /= total
        reached += distribution[row]
        cumulative[row], state.work.draws[row] = reached, 0
    for _ in range(math.ceil(state.draws * len(distribution))):
        point, low, high = uniform(state.random), 0, len(distribution) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if point < cumulative[middle] else (middle + 1, high)
        state.work.draws[low] += 1


@inner
def _error_odds(distribution: Array, guesses: Array, labels: Array) -> float:
    """The paper's beta. No error counts as half a row's, so that no vote is infinite."""
    error = 0.0
    for row in range(len(labels)):
        error += distribution[row] * (guesses[row] != labels[row])
    error = min(max(error, 0.5 / len(labels)), 0.5)
    return error / (1 - error)


@inner
def _favour_errors(distribution: Array, guesses: Array, labels: Array) -> None:
    odds = _error_odds(distribution, guesses, labels)
    for row in range(len(labels)):
        if guesses[row] == labels[row]:
            distribution[row] *= odds
