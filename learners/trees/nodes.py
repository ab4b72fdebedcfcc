"""A binary decision tree in one array of nodes: descent, splitting a leaf, and the Gini gain of a split."""

import math

import numpy as np

from learners.compiled import Array, inner, reduction

NODE = np.dtype([("threshold", "<f8"), ("number", "<i4"), ("left", "<i4")])
"""A split sends a vector whose place `number` is above `threshold` to node `left + 1`, and any other to `left`.

In a leaf `left` is 0 and `number` is the learner's to use, so an array of zeros is a tree with one leaf.
"""

MISSING = -math.inf
"""Below every threshold, so that missing values go left, and a threshold of `MISSING` parts them from the rest."""


@inner
def descend(tree: Array, vector: Array) -> int:
    """The node at which a vector ends."""
    at = 0
    while tree[at]["left"]:
        at = tree[at]["left"] + (vector[tree[at]["number"]] > tree[at]["threshold"])
    return at


@inner
def make_leaf(tree: Array, at: int, number: int) -> None:
    tree[at]["threshold"], tree[at]["number"], tree[at]["left"] = 0.0, number, 0


@inner
def make_split(tree: Array, at: int, place: int, threshold: float, left: int) -> None:
    tree[at]["threshold"], tree[at]["number"], tree[at]["left"] = threshold, place, left


@reduction
def gini_gain(left: Array, whole: Array) -> float:
    """The fall in Gini impurity when the class weights `whole` are parted into `left` and the rest."""
    left_weight = right_weight = left_squares = right_squares = whole_squares = 0.0
    for label in range(len(whole)):
        right = whole[label] - left[label]
        left_weight += left[label]
        right_weight += right
        left_squares += left[label] * left[label]
        right_squares += right * right
        whole_squares += whole[label] * whole[label]
    if left_weight <= 0 or right_weight <= 0:
        return 0.0
    weight = left_weight + right_weight
    return (left_squares / left_weight + right_squares / right_weight - whole_squares / weight) / weight


@inner
def heaviest(weights: Array) -> int:
    """The class with the most weight; of equals, the first."""
    best = 0
    for label in range(len(weights)):
        if weights[label] > weights[best]:
            best = label
    return best
