"""The latest labelled examples, on their own scales, for learners that go over them again.

The oldest example gives way, unless it is of a scarce kind. A kind is a class, and whether the learner was surprised
by it. So a rare class, and the few examples that look like it and are not, stay for much longer than the rest.

A memory that `thins` also spares some of the others, by chance, and so holds a sample of the distant past.
"""

import math
from typing import NamedTuple

import numpy as np

from learners.blend.rows import places_of
from learners.compiled import Array, inner, outlined
from learners.contract import Example, Shape
from learners.randomness import generator, uniform
from learners.scaling import DEVIATIONS

_SCARCE_SHARE = 0.25
"""Scarce kinds together hold at most this much of the memory."""
_THINNING = 0.3
"""At this age, in capacities, an example has an even chance of being spared when its turn comes."""
_MOST_SPARED = 0.9
_LEAST_WEIGHT = 1e-12
_SURPRISE = 0.7
"""A label is a surprise where its probability was below this."""


class Memory(NamedTuple):
    features: Array
    """(places, capacity), a column per example: see `learners.blend.rows`."""
    labels: Array
    weights: Array
    times: Array
    """How many examples had come before each."""
    digests: Array
    """Of each example's features, by which a correction finds it."""
    kinds: Array
    kind_counts: Array
    seen: Array
    """(1,)"""
    hand: Array
    """(1,): the next slot to consider giving up."""
    random: Array
    classes: int
    scaled: bool
    thins: bool


def allocate_memory(shape: Shape, capacity: int, scaled: bool, thins: bool) -> Memory:
    return Memory(
        features=np.full((places_of(shape), capacity), np.nan),
        labels=np.zeros(capacity),
        weights=np.zeros(capacity),
        times=np.zeros(capacity, np.int64),
        digests=np.zeros(capacity),
        kinds=np.zeros(capacity, np.int32),
        kind_counts=np.zeros(2 * max(shape.classes, 1), np.int64),
        seen=np.zeros(1, np.int64),
        hand=np.zeros(1, np.int64),
        random=generator(0),
        classes=shape.classes,
        scaled=scaled,
        thins=thins,
    )


@inner
def held(memory: Memory) -> int:
    return int(min(memory.seen[0], len(memory.labels)))


@inner
def own_units(example: Example, value: float) -> float:
    """A standardised label in units that do not move with the stream. A class number stays as it is."""
    return example.label_mean + example.label_deviation * value


@inner
def standard_units(example: Example, value: float, scaled: bool) -> float:
    if not scaled:
        return value
    if example.label_deviation == 0:
        return 0.0
    return min(max((value - example.label_mean) / example.label_deviation, -DEVIATIONS), DEVIATIONS)


@outlined
def remember(memory: Memory, example: Example, row: Array, label: float, weight: float, chance: float) -> int:
    """Return the slot of an example whose class had this `chance`. A correction replaces what it corrects."""
    digest = _digest(example)
    slot = _corrected_slot(memory, example, digest) if example.retracted_weight else -1
    if slot < 0:
        slot = memory.seen[0] if memory.seen[0] < len(memory.labels) else _oldest_plentiful_slot(memory)
        memory.times[slot] = memory.seen[0]
        memory.seen[0] += 1
    memory.kind_counts[memory.kinds[slot]] -= memory.weights[slot] > 0
    memory.kinds[slot] = 2 * int(label) + (chance < _SURPRISE) if memory.classes else 0
    memory.kind_counts[memory.kinds[slot]] += 1
    memory.labels[slot], memory.weights[slot] = own_units(example, label), max(weight, _LEAST_WEIGHT)
    memory.digests[slot] = digest
    for place in range(len(row)):
        memory.features[place, slot] = row[place]
    return slot


@inner
def _is_scarce(memory: Memory, slot: int) -> bool:
    return bool(memory.kind_counts[memory.kinds[slot]] * len(memory.kind_counts) < _SCARCE_SHARE * len(memory.labels))


@inner
def _oldest_plentiful_slot(memory: Memory) -> int:
    while True:
        slot = memory.hand[0]
        memory.hand[0] = (slot + 1) % len(memory.labels)
        age = memory.seen[0] - memory.times[slot]
        spared = memory.thins and uniform(memory.random) < min(
            age / (age + _THINNING * len(memory.labels)), _MOST_SPARED
        )
        if not spared and not _is_scarce(memory, slot):
            return int(slot)


@inner
def _digest(example: Example) -> float:
    total = 0.0
    for at, column in enumerate(example.columns):
        total += example.raw[at] * math.sqrt(column + 2)
    for token in example.tokens:
        total += token / 2.0**53
    return total if math.isfinite(total) else 0.0


@inner
def _corrected_slot(memory: Memory, example: Example, digest: float) -> int:
    for slot in range(held(memory)):
        if memory.digests[slot] == digest and (not memory.classes or memory.labels[slot] == example.retracted):
            return slot
    return -1
