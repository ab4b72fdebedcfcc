"""Growing one extremely randomised tree (Geurts, Ernst, Wehenkel 2006) from the examples in a memory.

Each node takes the best of a few random splits, by Gini impurity or by variance. Three departures: a threshold lies
within the range of a few random examples, so outliers seldom draw it to them; a large node judges its splits on a
sample; and nodes are split level by level, so a tree that runs out of room is still even. A missing value goes left.
"""

import math
from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner, outlined
from learners.randomness import below, uniform

NODE = np.dtype([("threshold", "<f8"), ("place", "<u4"), ("child", "<u4")])
"""The right child follows the left. In a leaf `child` is 0, and `place` is the leaf's number."""
CASE = np.dtype([("output", "<u8"), ("weight", "<f8"), ("amount", "<f8")])
"""An example adds `amount` to one output: its weight to its class, or its weight times its value to output 0."""
_JUDGES = 96
_SMALLEST_SPLIT = 4
_WIDENERS = 4
"""Examples that may widen a threshold's range, after the first two that differ."""


class Nursery(NamedTuple):
    cases: Array
    order: Array
    """The cases' slots, with each node's together."""
    judges: Array
    spans: Array
    """(nodes, 2): each node's part of `cases`."""
    sums: Array
    """(2, outputs): of all judges, and of those on the right."""


def allocate_nursery(cases: int, nodes: int, outputs: int) -> Nursery:
    return Nursery(
        cases=np.zeros(cases, CASE),
        order=np.zeros(cases, np.uint32),
        judges=np.zeros(_JUDGES, np.uint32),
        spans=np.zeros((nodes, 2), np.int32),
        sums=np.zeros((2, outputs)),
    )


@inner
def find_leaves(trees: Array, row: Array, walking: Array, reached: Array) -> None:
    """All trees go down together, and with no branch to guess wrong, so that their waits for memory overlap."""
    count = 0
    for tree in range(len(reached)):
        reached[tree], walking[count] = 0, tree
        count += trees[tree, 0]["child"] > 0
    while count:
        still = 0
        for tree in walking[:count]:
            node = trees[tree, reached[tree]]
            reached[tree] = child = np.uint32(node["child"] + (row[node["place"]] > node["threshold"]))
            walking[np.uint64(still)] = tree
            still += trees[tree, child]["child"] > 0
        count = still
    for tree in range(len(reached)):
        reached[tree] = trees[tree, reached[tree]]["place"]


@outlined
def grow_tree(
    nursery: Nursery, cases: int, features: Array, tries: int, random: Array, nodes: Array, leaves: Array
) -> None:
    """Fill `nodes`, and a row of `leaves` per leaf with its weight and then its mean outputs."""
    spans, at, used, leaf = nursery.spans, 0, 1, 0
    spans[0, 0], spans[0, 1] = 0, cases
    for slot in range(cases):
        nursery.order[slot] = slot
    while at < used:
        start, end = spans[at, 0], spans[at, 1]
        own, place, threshold = nursery.order[start:end], -1, 0.0
        if used + 2 <= len(nodes) and len(own) >= _SMALLEST_SPLIT and len(features) and _is_mixed(nursery.cases, own):
            place, threshold = _best_split(nursery, own, features, tries, random)
        if place >= 0:
            middle = start + _partition(own, features[place], threshold)
            nodes[at]["threshold"], nodes[at]["place"], nodes[at]["child"] = threshold, place, used
            spans[used, 0], spans[used, 1], spans[used + 1, 0], spans[used + 1, 1] = start, middle, middle, end
            used += 2
        else:
            nodes[at]["threshold"], nodes[at]["place"], nodes[at]["child"] = 0.0, leaf, 0
            leaves[leaf, 0] = weight = _add_up(nursery.cases, own, nursery.sums[0])
            for output, amount in enumerate(nursery.sums[0]):
                leaves[leaf, 1 + output] = amount / weight
            leaf += 1
        at += 1


@inner
def _is_mixed(cases: Array, slots: Array) -> bool:
    first = cases[slots[0]]
    for slot in slots:
        case = cases[slot]
        if case["output"] != first["output"] or case["amount"] / case["weight"] != first["amount"] / first["weight"]:
            return True
    return False


@inner
def _add_up(cases: Array, slots: Array, sums: Array) -> float:
    sums[:] = weight = 0.0
    for slot in slots:
        case = cases[slot]
        sums[case["output"]] += case["amount"]
        weight += case["weight"]
    return weight


@inner
def _best_split(nursery: Nursery, slots: Array, features: Array, tries: int, random: Array) -> tuple[int, float]:
    judges = nursery.judges[: len(slots)]
    for at in range(len(judges)):
        judges[at] = slots[at * len(slots) // _JUDGES if len(slots) > _JUDGES else at]
    weight = _add_up(nursery.cases, judges, nursery.sums[0])
    best, best_place, best_threshold, tried = -1.0, -1, 0.0, 0
    for _ in range(4 * tries):
        place = below(random, len(features))
        threshold = _random_threshold(judges, features[place], random)
        if math.isnan(threshold):
            continue
        purity = _purity(nursery.cases, judges, features[place], threshold, nursery.sums, weight)
        # Splits that tie must not be told apart by rounding.
        if purity > best + 1e-5 * abs(best):
            best, best_place, best_threshold = purity, place, threshold
        tried += 1
        if tried == tries:
            break
    return best_place, best_threshold


@inner
def _random_threshold(slots: Array, values: Array, random: Array) -> float:
    """One that leaves a case on each side, or NaN if there is none."""
    one, at = values[slots[below(random, len(slots))]], below(random, len(slots))
    for _ in range(len(slots)):
        other = values[slots[at]]
        if math.isnan(one) != math.isnan(other):
            return -math.inf
        if one < other or other < one:
            low, high = min(one, other), max(one, other)
            for _ in range(_WIDENERS):
                value = values[slots[below(random, len(slots))]]
                low, high = (value if value < low else low), (value if value > high else high)
            threshold = low + uniform(random) * (high - low)
            return float(threshold if threshold < high else low)
        at = at + 1 if at + 1 < len(slots) else 0
    return math.nan


@inner
def _purity(cases: Array, slots: Array, values: Array, threshold: float, sums: Array, weight: float) -> float:
    whole, right = sums[0], sums[1]
    right_weight = last = 0.0
    if len(whole) > 2:
        right[:] = 0.0
    for slot in slots:
        case, goes_right = cases[slot], np.float64(values[slot] > threshold)
        right_weight += goes_right * case["weight"]
        if len(whole) > 2:
            right[case["output"]] += goes_right * case["amount"]
        else:  # One sum is enough, and is much quicker in a variable than in an array.
            last += goes_right * case["amount"] * np.float64(np.int64(case["output"]) + 2 - len(whole))
    if len(whole) <= 2:
        right[0] = right_weight - last
        right[-1] = last
    left_squares = right_squares = 0.0
    for output in range(len(whole)):
        left_squares += (whole[output] - right[output]) ** 2
        right_squares += right[output] ** 2
    return left_squares / max(weight - right_weight, 1e-9 * weight) + right_squares / right_weight


@inner
def _partition(slots: Array, values: Array, threshold: float) -> int:
    """Move the cases that go left to the front, and count them."""
    left = 0
    for at in range(len(slots)):
        slot = slots[at]
        slots[at], slots[np.uint64(left)] = slots[np.uint64(left)], slot
        left += not values[slot] > threshold
    return left
