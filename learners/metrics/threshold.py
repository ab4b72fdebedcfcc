"""A binary decision threshold that follows a target, read off a fading histogram of scores."""

import math
from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner, kernel
from learners.probability import bin_of

TARGETS = ("precision", "recall", "alert_rate")
_PRECISION, _RECALL, _ALERT_RATE = range(3)
_BINS = 2048
_LOWEST, _HIGHEST = -7.4, 4.4
"""The bins are even steps of asinh(logit(score)), as far as a float reaches."""
_PERIOD = 128
"""Scores between two settings of the threshold."""
_SHORTEST_MEMORY = 1000
_FEWEST_POSITIVES = 5


class Follower(NamedTuple):
    histogram: Array
    """(2, bins): negatives, positives."""
    seen: Array
    """(1,)"""
    threshold: Array
    """(1,): a score above it is positive."""
    target: int
    level: float
    memory: int


def start_following(target: str, level: float, memory: int, threshold: float) -> Follower:
    arrays = np.zeros((2, _BINS)), np.zeros(1, np.int64), np.array([threshold], np.float64)
    return Follower(*arrays, TARGETS.index(target), float(level), memory)


def thresholds_over(follower: Follower, scores: Array, labels: Array) -> Array:
    """Take in scores, but for NaN. Return the threshold at first and after each. An alert rate takes any labels."""
    thresholds = np.full(len(scores) + 1, follower.threshold[0])
    _follow(follower, scores, labels, thresholds[1:])
    return thresholds


@kernel
def _follow(follower: Follower, scores: Array, labels: Array, thresholds: Array) -> None:
    for at, score in enumerate(scores):
        if not math.isnan(score):
            follower.histogram[int(labels[at]), bin_of(score, _BINS, 1, _LOWEST, _HIGHEST)] += 1
            follower.seen[0] += 1
            if follower.seen[0] % _PERIOD == 0:
                follower.threshold[0] = _best_threshold(follower)
                _fade(follower)
        thresholds[at] = follower.threshold[0]


@inner
def _best_threshold(follower: Follower) -> float:
    negatives, positives, level = follower.histogram[0], follower.histogram[1], follower.level
    all_rows = all_positives = 0.0
    for at in range(_BINS):
        all_rows, all_positives = all_rows + negatives[at] + positives[at], all_positives + positives[at]
    if follower.target != _ALERT_RATE and all_positives < _FEWEST_POSITIVES:
        return float(follower.threshold[0])
    alerts, caught, lowest_precise = 0.0, 0.0, -1
    for at in range(_BINS - 1, -1, -1):
        alerts, caught = alerts + negatives[at] + positives[at], caught + positives[at]
        if follower.target == _ALERT_RATE and alerts > level * all_rows:
            return _floor_of(at + 1)
        if follower.target == _RECALL and caught >= level * all_positives:
            return _floor_of(at)
        if positives[at] and caught >= max(level * alerts, _FEWEST_POSITIVES):
            lowest_precise = at
    # Calibrated scores above a level are at least that precise.
    return _floor_of(lowest_precise) if lowest_precise >= 0 else level


@inner
def _fade(follower: Follower) -> None:
    """A young model's scores change quickly, so the memory grows with its age."""
    kept = 1 - _PERIOD / min(max(follower.seen[0] / 4, _SHORTEST_MEMORY), follower.memory)
    for counts in follower.histogram:
        for at in range(_BINS):
            counts[at] = counts[at] * kept if counts[at] > 1e-9 else 0.0


@inner
def _floor_of(place: int) -> float:
    """Only the floor of the bin past the last is 1, which no score is above."""
    odds = math.exp(math.sinh(_LOWEST + place * (_HIGHEST - _LOWEST) / _BINS))
    return min(odds / (1 + odds), 1 - 2.0**-53) if place < _BINS else 1.0
