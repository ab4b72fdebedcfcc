"""Problems that no straight line solves."""

import numpy as np

from learners.steps import MEMO_PREDICTION
from tests.learners.streams import Stream


def rings(rows, seed=0):
    """Three rings about the origin, and two columns of noise."""
    values = np.random.default_rng(seed).normal(size=(rows, 4))
    return Stream("multiclass", values, np.digitize(np.hypot(values[:, 0], values[:, 1]), [0.9, 1.5]))


def drifting_quadrants(concepts, rows):
    """Each concept is the XOR of the signs of another pair of columns, with a tenth of the labels flipped."""
    random = np.random.default_rng(0)
    values, first = random.normal(size=(concepts * rows, 3)), np.arange(concepts * rows) // rows % 3
    products = values.prod(axis=1) * values[np.arange(len(values)), first]
    return Stream("binary", values, (products > 0) ^ (random.random(len(values)) < 0.1))


def accuracy_late_in_each_concept(stream, memos, concepts):
    return (memos[:, MEMO_PREDICTION] == stream.labels).reshape(concepts, -1)[:, -1000:].mean(axis=1)
