"""The best of some random tests on a sample of a window's examples."""

import math
from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner, outlined
from learners.randomness import below, uniform
from learners.trees.nodes import MISSING, gini_gain
from learners.trees.window import Window


class Sample(NamedTuple):
    slots: Array
    weights: Array
    values: Array
    whole: Array
    """(classes,)"""
    left: Array
    """(classes,)"""


def empty_sample(rows: int, classes: int) -> Sample:
    return Sample(np.zeros(rows, np.int64), np.zeros(rows), np.zeros(rows), np.zeros(classes), np.zeros(classes))


@outlined
def best_random_test(window: Window, sample: Sample, rows: int, tests: int, random: Array) -> tuple[float, int, float]:
    """The Gini gain, place and threshold of the best test on the sample's first rows."""
    sample.whole[:] = 0
    for row in range(rows):
        sample.whole[window.labels[sample.slots[row]]] += sample.weights[row]
    best = 0.0, 0, 0.0
    for _ in range(tests):
        place = below(random, window.vectors.shape[1])
        for row in range(rows):
            sample.values[row] = window.vectors[sample.slots[row], place]
        threshold = _random_threshold(sample.values[:rows], random)
        sample.left[:] = 0
        for row in range(rows):
            sample.left[window.labels[sample.slots[row]]] += sample.weights[row] * (sample.values[row] <= threshold)
        gain = gini_gain(sample.left, sample.whole)
        if gain > best[0]:
            best = gain, place, threshold
    return best


@inner
def _random_threshold(values: Array, random: Array) -> float:
    """Uniform over the values' range or, as often as values are missing, the test for being missing."""
    low, high, missing = math.inf, MISSING, 0
    for value in values:
        missing += value == MISSING
        low, high = min(low, math.inf if value == MISSING else value), max(high, value)
    if missing and uniform(random) * len(values) < missing:
        return MISSING
    share = uniform(random)
    return high if low == high else (1 - share) * low + share * high
