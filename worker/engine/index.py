"""From an id to the rows that may have it: a hash table of eight bytes a slot, which never needs the ids themselves.

A slot is zero, or 31 bits of an id's hash over the low 32 bits of a row's number. The table is never stored.
"""

import numpy as np

from learners.arrays import Ragged, span
from learners.compiled import Array, inner, kernel
from learners.randomness import scrambled
from worker.engine.hashing import hash_words
from worker.engine.memory import prefetch

_ROW_MASK = 2**32 - 1
_FULL = 0.8


class Index:
    def __init__(self) -> None:
        self.slots = np.zeros(1024, np.int64)
        self._used = 0

    def reserve(self, rows: int, alive_from: int, end: int) -> None:
        """Make room for more rows. Expired ones keep their slots until others take them, or the table fills."""
        self._used += rows
        if self._used > _FULL * len(self.slots):
            self._used, old = end - alive_from + rows, self.slots
            # A sparse table is faster, and a large one must be dense.
            size = 1 << int(self._used / (0.3 if self._used < 2**20 else 0.65) + 1024).bit_length()
            self.slots = old if size == len(old) else np.zeros(size, np.int64)
            _refile(old, self.slots, alive_from, end)

    def add(self, tags: Array, rows: Array, alive_from: int, end: int) -> None:
        self.reserve(len(rows), alive_from, end)
        _add(self.slots, tags, rows)

    def candidates(self, tags: Array, alive_from: int, below: int, end: int) -> Array:
        """The rows between two numbers that are filed under any of these tags."""
        found = np.empty(len(tags), np.int64)
        if (count := _candidates(self.slots, tags, alive_from, below, end, found)) > len(found):
            _candidates(self.slots, tags, alive_from, below, end, found := np.empty(count, np.int64))
        return found[:count]


def tags_of(ids: Ragged) -> Array:
    tags = np.empty(len(ids.bounds) - 1, np.int64)
    _hash_all(ids, tags)
    return tags


@inner
def home(slots: Array, tag: int) -> int:
    return (tag * len(slots)) >> 31


@inner
def look_ahead(slots: Array, tags: Array, at: int) -> None:
    """For a loop over tags, which would otherwise wait for memory at each."""
    prefetch(slots, home(slots, tags[min(at + 8, len(tags) - 1)]))


@inner
def following(slots: Array, slot: int) -> int:
    return (slot + 1) & (len(slots) - 1)


@inner
def row_in(entry: int, end: int) -> int:
    return end - 1 - ((end - 1 - entry) & _ROW_MASK)


@inner
def entry_of(tag: int, row: int) -> int:
    return tag << 32 | row & _ROW_MASK


@inner
def _file(slots: Array, entry: int) -> None:
    slot = home(slots, entry >> 32)
    while slots[slot]:
        slot = following(slots, slot)
    slots[slot] = entry


@kernel
def _hash_all(ids: Ragged, tags: Array) -> None:
    for at in range(len(tags)):
        tags[at] = max(scrambled(hash_words(0, ids.items[span(ids, at)])) >> 22, 1)


@kernel
def _add(slots: Array, tags: Array, rows: Array) -> None:
    for at in range(len(rows)):
        look_ahead(slots, tags, at)
        _file(slots, entry_of(tags[at], rows[at]))


@kernel
def _refile(old: Array, new: Array, alive_from: int, end: int) -> None:
    """The tables may be one. Going round from an empty slot, an entry then moves only into slots already passed."""
    slot = 0
    while old[slot]:
        slot += 1
    for _ in range(len(old)):
        slot = following(old, slot)
        entry, old[slot] = old[slot], 0
        if entry and row_in(entry, end) >= alive_from:
            _file(new, entry)


@kernel
def _candidates(slots: Array, tags: Array, alive_from: int, below: int, end: int, found: Array) -> int:
    """Return how many there are, though `found` may not hold them all."""
    count = 0
    for at, tag in enumerate(tags):
        look_ahead(slots, tags, at)
        slot = home(slots, tag)
        while slots[slot]:
            if slots[slot] >> 32 == tag and alive_from <= row_in(slots[slot], end) < below:
                if count < len(found):
                    found[count] = row_in(slots[slot], end)
                count += 1
            slot = following(slots, slot)
    return count
