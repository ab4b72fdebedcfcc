"""ADWIN (Bifet and Gavalda 2007): a window of errors that is cut wherever its two parts differ by more than chance.

Departures: errors enter in blocks of 32. Only a rise is a drift, since errors fall whenever a model learns, and rises
that follow each other closely are one drift. An unbounded error e becomes e / (e + m), where m is the median of the
first block after a cut, which then empties the window. Bounded errors also go to `learners.metrics.tail`, whose alarm
empties the window too, so that the mean does not report the same drift later.
"""

import math
from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner, kernel
from learners.metrics.tail import Tail, empty_tail, forget_tail, has_swollen

CONFIDENCE = 1e-4
"""The paper's delta."""
QUIET_ERRORS = 1000
"""A rise is a new drift after this many errors without one."""
_BLOCK = 32
_BUCKETS_PER_SIZE = 5
_COUNT, _SUM, _SQUARES = range(3)
_PROGRESS = np.dtype([("buckets", "<i8"), ("filled", "<i8"), ("quiet", "<i8"), ("median", "<f8")])


class Window(NamedTuple):
    buckets: Array
    """(buckets, 3), oldest first."""
    block: Array
    progress: Array
    tail: Tail
    bounded: bool


def empty_window(bounded: bool) -> Window:
    """`bounded` errors lie between 0 and 1."""
    progress = np.array([(0, 0, QUIET_ERRORS, math.nan)], _PROGRESS)
    return Window(np.zeros((48 * _BUCKETS_PER_SIZE, 3)), np.zeros(_BLOCK), progress, empty_tail(), bounded)


def find_drifts(window: Window, errors: Array) -> Array:
    """Take in errors, but for NaN. Return the places of those at which a drift showed."""
    found = np.empty(len(errors) // QUIET_ERRORS + 1, np.int64)
    return found[: _watch(window, errors, found)]


@kernel
def _watch(window: Window, errors: Array, found: Array) -> int:
    progress, drifts = window.progress[0], 0
    for at, error in enumerate(errors):
        if math.isnan(error):
            continue
        window.block[progress["filled"]] = error
        progress["filled"] += 1
        if progress["filled"] < _BLOCK:
            continue
        progress["filled"] = 0
        progress["quiet"] += _BLOCK
        if not window.bounded and math.isnan(progress["median"]):
            progress["median"] = _median(window.block)
            continue
        _add_block(window)
        stale, change = _best_cut(window.buckets[: progress["buckets"]])
        if stale and window.bounded:
            _remove(window, 0, stale)
        elif stale:
            progress["buckets"], progress["median"] = 0, math.nan
        if window.bounded and _block_swells_tail(window) and change <= 0:
            progress["buckets"], change = 0, 1.0
        if change > 0:
            forget_tail(window.tail)
            if progress["quiet"] >= QUIET_ERRORS:
                found[drifts] = at
                drifts += 1
            progress["quiet"] = 0
    return drifts


@inner
def _block_swells_tail(window: Window) -> bool:
    swollen = False
    for error in window.block:
        swollen |= has_swollen(window.tail, error)
    return swollen


@inner
def _median(values: Array) -> float:
    median = math.inf
    for value in values:
        rank = 0
        for other in values:
            rank += other <= value
        if 2 * rank > len(values):
            median = min(median, value)
    return median


@inner
def _add_block(window: Window) -> None:
    """Where that makes too many buckets of one size, the oldest two become one."""
    progress, buckets, total, squares = window.progress[0], window.buckets, 0.0, 0.0
    for error in window.block:
        value = error if window.bounded or error == 0 else error / (error + progress["median"])
        total, squares = total + value, squares + value * value
    newest = progress["buckets"]
    buckets[newest, _COUNT], buckets[newest, _SUM], buckets[newest, _SQUARES] = _BLOCK, total, squares
    progress["buckets"] += 1
    while newest >= _BUCKETS_PER_SIZE and buckets[newest - _BUCKETS_PER_SIZE, _COUNT] == buckets[newest, _COUNT]:
        newest -= _BUCKETS_PER_SIZE
        for field in range(3):
            buckets[newest, field] += buckets[newest + 1, field]
        _remove(window, newest + 1, 1)


@inner
def _remove(window: Window, start: int, count: int) -> None:
    window.progress[0]["buckets"] -= count
    for at in range(start, window.progress[0]["buckets"]):
        for field in range(3):
            window.buckets[at, field] = window.buckets[at + count, field]


@inner
def _best_cut(buckets: Array) -> tuple[int, float]:
    """How many buckets lie before the cut that passes the paper's bound furthest, and the change of the mean there."""
    count = total = squares = 0.0
    for bucket in buckets:
        count, total, squares = count + bucket[_COUNT], total + bucket[_SUM], squares + bucket[_SQUARES]
    variance = max(squares / count - (total / count) ** 2, 0.0)
    surprise = math.log(2 * math.log(count) / CONFIDENCE)
    stale, change, furthest, old_count, old_total = 0, 0.0, 1.0, 0.0, 0.0
    for at in range(len(buckets) - 1):
        old_count, old_total = old_count + buckets[at, _COUNT], old_total + buckets[at, _SUM]
        per_old, per_new = 1 / old_count, 1 / (count - old_count)
        difference, spread = (total - old_total) * per_new - old_total * per_old, (per_old + per_new) * surprise
        if difference * difference > 2 * spread * variance:
            excess = abs(difference) / (math.sqrt(2 * spread * variance) + 2 / 3 * spread)
            if excess > furthest:
                stale, change, furthest = at + 1, difference, excess
    return stale, change
