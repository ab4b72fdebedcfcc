"""A CART classification tree (Breiman, Friedman, Olshen and Stone 1984), grown on Gini gain and not pruned."""

from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner, outlined
from learners.randomness import below
from learners.trees.nodes import gini_gain, heaviest, make_leaf, make_split


class Bench(NamedTuple):
    """Room to grow trees on one set of rows. In every place's `order`, a node's rows lie together and sorted."""

    columns: Array
    """(width, rows)"""
    ranked: Array
    """(width, rows): all the rows, sorted by each place."""
    order: Array
    """(width, rows)"""
    spans: Array
    """(2 * rows, 2): where each node's rows begin and end in `order`."""
    spare: Array
    """(rows,)"""
    places: Array
    """(width,)"""
    whole: Array
    """(classes,)"""
    left: Array
    """(classes,)"""


def empty_bench(rows: int, width: int, classes: int) -> Bench:
    return Bench(
        columns=np.zeros((width, rows)),
        ranked=np.zeros((width, rows), np.int32),
        order=np.zeros((width, rows), np.int32),
        spans=np.zeros((2 * rows, 2), np.int64),
        spare=np.zeros(rows, np.int32),
        places=np.zeros(width, np.int64),
        whole=np.zeros(classes),
        left=np.zeros(classes),
    )


@outlined
def sort_rows(bench: Bench, vectors: Array) -> None:
    """Prepare for any number of trees on these rows. Shell's sort needs no memory, which a kernel could not get."""
    for place in range(vectors.shape[1]):
        column, ranked = bench.columns[place], bench.ranked[place]
        for row in range(len(vectors)):
            column[row], ranked[row] = vectors[row, place], row
        gap = len(vectors)
        while gap > 1:
            gap = gap // 3 | 1
            for end in range(gap, len(vectors)):
                row, at = ranked[end], end
                while at >= gap and column[ranked[at - gap]] > column[row]:
                    ranked[at] = ranked[at - gap]
                    at -= gap
                ranked[at] = row


@outlined
def grow_tree(tree: Array, bench: Bench, labels: Array, weights: Array, random: Array) -> None:
    """Fit the sorted rows that have weight, breadth first until `tree` is full. A leaf's number is its class."""
    bench.whole[:] = 0
    for row in range(len(labels)):
        bench.whole[labels[row]] += weights[row]
    make_leaf(tree, 0, heaviest(bench.whole))
    bench.spans[0, 0], bench.spans[0, 1] = 0, _select(bench, weights)
    node, nodes = 0, 1
    while node < nodes and len(bench.places):
        start, end = bench.spans[node, 0], bench.spans[node, 1]
        bench.whole[:] = 0
        mixed = False
        for row in bench.order[0, start:end]:
            bench.whole[labels[row]] += weights[row]
            mixed |= labels[row] != labels[bench.order[0, start]]
        make_leaf(tree, node, heaviest(bench.whole))
        if mixed and nodes + 2 <= len(tree):
            place, middle = _best_split(bench, labels, weights, start, end, random)
            if place >= 0:
                column, order = bench.columns[place], bench.order[place]
                threshold = _between(column[order[middle - 1]], column[order[middle]])
                make_split(tree, node, place, threshold, nodes)
                _partition(bench, start, end, column, threshold)
                bench.spans[nodes, 0], bench.spans[nodes, 1] = start, middle
                bench.spans[nodes + 1, 0], bench.spans[nodes + 1, 1] = middle, end
                nodes += 2
        node += 1


@inner
def _select(bench: Bench, weights: Array) -> int:
    kept = 0
    for place in range(len(bench.places)):
        bench.places[place], kept = place, 0
        for row in bench.ranked[place, : len(weights)]:
            bench.order[place, kept] = row
            kept += weights[row] > 0
    return kept


@inner
def _best_split(bench: Bench, labels: Array, weights: Array, start: int, end: int, random: Array) -> tuple[int, int]:
    """A place, or -1, and where to cut its order. Places come in random order, so that trees differ where gains tie."""
    best, best_gain, places = (-1, 0), -1.0, bench.places
    for tried in range(len(places)):
        pick = tried + below(random, len(places) - tried)
        places[tried], places[pick] = places[pick], places[tried]
        column, order = bench.columns[places[tried]], bench.order[places[tried]]
        bench.left[:] = 0
        for at in range(start + 1, end):
            bench.left[labels[order[at - 1]]] += weights[order[at - 1]]
            if column[order[at]] > column[order[at - 1]]:
                gain = gini_gain(bench.left, bench.whole)
                if gain > best_gain:
                    best, best_gain = (places[tried], at), gain
    return best


@inner
def _between(low: float, high: float) -> float:
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


@inner
def _partition(bench: Bench, start: int, end: int, column: Array, threshold: float) -> None:
    for order in bench.order:
        lows, highs = start, 0
        for at in range(start, end):
            row = order[at]
            order[lows] = bench.spare[highs] = row
            lows += column[row] <= threshold
            highs += column[row] > threshold
        for at in range(highs):
            order[lows + at] = bench.spare[at]
