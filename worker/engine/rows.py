"""The rows that are alive, in order of admission, and the index that finds one by its id.

A row is an event, or a label that came before its event. Its state is the last step that named it.
"""

from typing import NamedTuple

import numpy as np

from learners.arrays import Ragged, span
from learners.compiled import Array, inner, kernel
from learners.randomness import scrambled
from learners.steps import ENTRY, PARK, PREDICT
from worker.engine.hashing import SEED, hash_bytes
from worker.engine.tape import RaggedTape, Tape

ROW = np.dtype([("admitted", "i8"), ("time", "i8"), ("label", "f8"), ("weight", "f8"), ("kind", "u1")])
NO_ROW = -1

_ROW_BITS = 43
_ROW_MASK = (1 << _ROW_BITS) - 1


class RowTable(NamedTuple):
    """Arrays by row number less `first`, with room after the last row."""

    first: int
    states: Array
    ids: Ragged
    features: Ragged
    slots: Array
    """Open addressing. A slot is zero, or 20 bits of an id's hash over the number, plus one, of its latest row."""


class Rows:
    def __init__(self, first: int = 0) -> None:
        self.first = first
        self.states, self.ids, self.features = Tape(ROW), RaggedTape(np.uint8), RaggedTape(ENTRY)
        self._index = np.zeros(0, np.int64)
        self._indexed_from = self._indexed_to = first

    def __len__(self) -> int:
        return len(self.states)

    @property
    def end(self) -> int:
        return self.first + len(self)

    def with_room(self, rows: int, id_bytes: int, entries: int) -> RowTable:
        """The table for a kernel that appends and indexes rows. Call `keep` afterwards."""
        # Expired rows stay in the index until it fills, and is built anew.
        if self.end + rows - self._indexed_from >= 0.7 * len(self._index):
            self._index = np.zeros(1 << (2 * (len(self) + rows) + 1024).bit_length(), np.int64)
            self._indexed_from = self._indexed_to = self.first
        ids, features = self.ids.with_room(rows, id_bytes), self.features.with_room(rows, entries)
        table = RowTable(self.first, self.states.with_room(rows), ids, features, self._index)
        if self._indexed_to < self.end:
            _index_rows(table, max(self._indexed_to, self.first), self.end)
        return table

    def keep(self, end: int) -> None:
        for tape in (self.states, self.ids, self.features):
            tape.keep(end - self.first)
        self._indexed_to = end

    def restore(self, ids: tuple[Array, Array], features: tuple[Array, Array], steps: Array) -> None:
        """Append stored rows, and bring them and older ones up to date with stored steps."""
        self.ids.extend(*ids)
        self.features.extend(*features)
        size = len(self) + len(ids[0])
        _apply_steps(self.states.with_room(len(ids[0])), self.first, steps)
        self.states.keep(size)

    def drop(self, count: int) -> None:
        for tape in (self.states, self.ids, self.features):
            tape.drop(count)
        self.first += count


@inner
def apply_step(states: Array, first: int, step: np.void) -> None:
    row = states[step["row"] - first]
    row["kind"], row["time"], row["label"], row["weight"] = step["kind"], step["time"], step["label"], step["weight"]
    if step["kind"] == PREDICT or step["kind"] == PARK:
        row["admitted"] = step["time"]


@inner
def find(table: RowTable, id_text: Array, alive_from: int) -> tuple[int, int, int]:
    """The living row with this id or NO_ROW, then the slot and the tag with which `point` files a row under it."""
    hashed = scrambled(hash_bytes(SEED, id_text))
    tag, slot = (hashed >> 33) << _ROW_BITS, hashed & (len(table.slots) - 1)
    while table.slots[slot]:
        row = (table.slots[slot] & _ROW_MASK) - 1
        if table.slots[slot] & ~_ROW_MASK == tag and row >= alive_from:
            other = table.ids.items[span(table.ids, row - table.first)]
            same = len(other) == len(id_text)
            for at in range(len(other) if same else 0):
                same &= other[at] == id_text[at]
            if same:
                return row, slot, tag
        slot = (slot + 1) & (len(table.slots) - 1)
    return NO_ROW, slot, tag


@inner
def point(table: RowTable, slot: int, tag: int, row: int) -> None:
    table.slots[slot] = tag | (row + 1)


@kernel
def _index_rows(table: RowTable, start: int, stop: int) -> None:
    for row in range(start, stop):
        _, slot, tag = find(table, table.ids.items[span(table.ids, row - table.first)], table.first)
        point(table, slot, tag, row)


@kernel
def _apply_steps(states: Array, first: int, steps: Array) -> None:
    for step in steps:
        if step["row"] >= first:
            apply_step(states, first, step)
