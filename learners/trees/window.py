"""The latest examples, as vectors that a tree can split."""

from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner
from learners.contract import Example
from learners.dense import fill_dense
from learners.trees.nodes import MISSING


class Window(NamedTuple):
    """A ring: the example numbered n, from 0, lies in slot n % size."""

    vectors: Array
    """(size, width)"""
    labels: Array
    """(size,)"""
    weights: Array
    """(size,)"""
    seen: Array
    """(1,)"""


def empty_window(size: int, width: int) -> Window:
    return Window(np.zeros((size, width)), np.zeros(size, np.int32), np.zeros(size), np.zeros(1, np.int64))


def mark_new_places_missing(grown: Window, old: Window) -> None:
    grown.vectors[: old.seen[0], old.vectors.shape[1] :] = MISSING


@inner
def fill_raw(example: Example, vector: Array) -> None:
    """Like `fill_dense`, but numbers keep their own scale, on which a threshold stays put as the statistics move."""
    fill_dense(example, vector)
    for place in example.number_places:
        vector[place] = MISSING
    for at, column in enumerate(example.columns):
        vector[example.number_places[column]] = example.raw[at]


@inner
def remember(window: Window, example: Example, label: int, weight: float) -> int:
    """Put an example in place of the oldest, and return its slot."""
    slot: int = window.seen[0] % len(window.labels)
    fill_raw(example, window.vectors[slot])
    window.labels[slot], window.weights[slot] = label, weight
    window.seen[0] += 1
    return slot
