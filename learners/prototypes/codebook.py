"""Labelled prototypes, the window of recent examples, and the choice of a new prototype from that window."""

import math
from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner, outlined
from learners.dense import squared_distance
from learners.prototypes.glvq import cost
from learners.randomness import below

FAR = 1e300
"""The distance to a class with no prototype. Finite, so that ratios of distances stay numbers."""


class Points(NamedTuple):
    """Prototypes or examples. Those in use are the first `added`; past the capacity, a new one replaces another."""

    vectors: Array
    """(capacity, width)"""
    images: Array
    """(capacity, width): the vectors times Ω, so that distances between images are Euclidean."""
    labels: Array
    """(capacity,)"""
    weights: Array
    """(capacity,): an example's weight, or a prototype's merit."""
    added: Array
    """(1,)"""


class Nearest(NamedTuple):
    """For each example in the window, the nearest prototype of its own class and of any other, or -1."""

    own: Array
    rival: Array


def empty_points(capacity: int, width: int) -> Points:
    vectors, images = np.zeros((capacity, width)), np.zeros((capacity, width))
    return Points(vectors, images, np.zeros(capacity, np.int32), np.zeros(capacity), np.zeros(1, np.int64))


@inner
def in_use(points: Points) -> int:
    return int(min(points.added[0], len(points.labels)))


@outlined
def search(prototypes: Points, image: Array, distances: Array, winners: Array) -> None:
    """Write each class's nearest prototype, or -1, and the squared distance to it."""
    distances[:], winners[:] = FAR, -1
    for at in range(in_use(prototypes)):
        distance, label = squared_distance(image, prototypes.images[at]), prototypes.labels[at]
        if distance < distances[label]:
            distances[label], winners[label] = distance, at


@inner
def nearest_rival(distances: Array, winners: Array, label: int) -> int:
    rival, least = -1, math.inf
    for other in range(len(distances)):
        if other != label and distances[other] < least:
            rival, least = winners[other], distances[other]
    return rival


@inner
def distance_to(prototypes: Points, at: int, image: Array) -> float:
    return squared_distance(image, prototypes.images[at]) if at >= 0 else FAR


@outlined
def best_candidate(
    prototypes: Points, window: Points, nearest: Nearest, spare: Array, candidates: int, steepness: float, random: Array
) -> int:
    """Of some random examples, the one that would lower the window's cost most as a prototype; -1 if none would."""
    rows, own, rival, costs = in_use(window), spare[0], spare[1], spare[2]
    for row in range(rows):
        own[row] = distance_to(prototypes, nearest.own[row], window.images[row])
        rival[row] = distance_to(prototypes, nearest.rival[row], window.images[row])
        costs[row] = cost(own[row], rival[row], steepness)
    best, best_fall, first = -1, 0.0, below(random, rows)
    # A stream can be sorted or periodic, so the candidates are spread over the window, with a random offset each.
    for tried in range(min(candidates, rows)):
        stride = rows // min(candidates, rows)
        candidate, fall = (first + tried * stride + below(random, stride)) % rows, 0.0
        for row in range(rows):
            distance = squared_distance(window.images[row], window.images[candidate])
            if window.labels[row] == window.labels[candidate]:
                if distance < own[row]:
                    fall += window.weights[row] * (costs[row] - cost(distance, rival[row], steepness))
            elif distance < rival[row]:
                fall += window.weights[row] * (costs[row] - cost(own[row], distance, steepness))
        if fall > best_fall:
            best, best_fall = candidate, fall
    return best


@outlined
def insert(prototypes: Points, window: Points, nearest: Nearest, slot: int, distances: Array, winners: Array) -> None:
    """Make an example a prototype, in place of the least useful one if there is no room."""
    at = in_use(prototypes)
    if at == len(prototypes.labels):
        at = 0
        for other in range(len(prototypes.labels)):
            at = other if prototypes.weights[other] < prototypes.weights[at] else at
    for place in range(window.vectors.shape[1]):
        prototypes.vectors[at, place] = window.vectors[slot, place]
        prototypes.images[at, place] = window.images[slot, place]
    prototypes.labels[at], prototypes.weights[at] = window.labels[slot], window.weights[slot]
    prototypes.added[0] += 1
    for row in range(in_use(window)):
        image, label = window.images[row], window.labels[row]
        if nearest.own[row] == at or nearest.rival[row] == at:
            search(prototypes, image, distances, winners)
            nearest.own[row], nearest.rival[row] = winners[label], nearest_rival(distances, winners, label)
        else:
            side = nearest.own if label == prototypes.labels[at] else nearest.rival
            if distance_to(prototypes, at, image) < distance_to(prototypes, side[row], image):
                side[row] = at
