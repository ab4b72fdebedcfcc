"""The rows that are alive, numbered in order of admission: the newest in memory, and past a budget the rest on disk.

Kernels see only memory. Before a batch, the rows on disk that it may touch are borrowed, and lie before the others.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from learners.arrays import Ragged, ragged, span
from learners.compiled import Array, inner
from learners.steps import CLAIM, ENTRY
from worker.engine.cold import ColdRows
from worker.engine.index import Index, following, home, row_in, tags_of
from worker.engine.memory import same_bytes
from worker.engine.row_state import ROW, apply_steps
from worker.engine.shelf import Disk
from worker.engine.tape import Packed, RaggedTape, Tape, byte_rows

NO_ROW = -1
_COLD_ROW_BYTES = 25
_NONE = np.zeros(0, np.int64)


class RowTable(NamedTuple):
    """Arrays by `place_of` a row, with room after the last one."""

    borrowed: Array
    hot_from: int
    states: Array
    ids: Ragged
    features: Ragged
    slots: Array


class Rows:
    def __init__(self, disk: Disk | None) -> None:
        self.budget_bytes = float("inf")
        self.first = self.end = self._hot_from = self._indexed_to = 0
        self.states = Tape(ROW)
        self.parts = {"ids": RaggedTape(np.uint8), "features": RaggedTape(ENTRY), "originals": RaggedTape(np.uint8)}
        """What never changes in a row. `originals` are the records of labels that came before their events."""
        self._cold = ColdRows(disk) if disk else None
        self._index, self._borrowed = Index(), _NONE

    def __len__(self) -> int:
        return self.end - self.first

    def add_part(self, name: str, dtype: DTypeLike) -> None:
        self.parts[name] = RaggedTape(dtype)
        self.parts[name].extend(np.zeros(len(self.states), np.int64), np.empty(0, dtype))

    def admitted(self, row: int) -> int:
        if self._cold and row < self._hot_from:
            return self._cold.admitted(row)
        return int(self.states.items["admitted"][len(self.states) - (self.end - row)])

    def admitted_before(self, time_ms: int) -> int:
        """The first row that was not."""
        hot = self.states.items["admitted"][len(self._borrowed) :]
        if self._cold and self.first < self._hot_from and not (len(hot) and hot[0] < time_ms):
            return max(self._cold.admitted_before(time_ms), self.first)
        return self._hot_from + bisect_left(hot, time_ms)

    def borrow(self, numbers: Array, tags: Array = _NONE, outlined: Array | None = None) -> None:
        """Bring the rows with these numbers, and those whose ids may have these tags, into memory until `give_back`.

        `outlined` says for each kind of row whether its outline will do, unless it has one of the tags.
        """
        self._catch_up_index()
        if not self._cold or self.first >= self._hot_from:
            return
        tagged = self._index.candidates(tags, self.first, self._hot_from, self.end)
        numbers = _distinct(numbers[numbers < self._hot_from])
        if not len(wanted := _distinct(np.concatenate([tagged, numbers]))):
            return
        states, whole = np.empty(len(wanted), ROW), np.ones(len(wanted), np.bool_)
        if outlined is not None:
            places, outlines = np.searchsorted(wanted, numbers), self._cold.outline(numbers)
            states[places], whole[places] = outlines, ~outlined[outlines["kind"]]
            whole[np.searchsorted(wanted, tagged)] = True
        parts = {name: (_NONE, np.empty(0, tape.dtype)) for name, tape in self.parts.items()}
        if whole.any():
            states[whole], parts = self._cold.fetch(wanted[whole], {name: self.parts[name].dtype for name in parts})
        self._borrowed = wanted
        self.states.prepend(states)
        for name, tape in self.parts.items():
            lengths = np.zeros(len(wanted), np.int64)
            lengths[whole], items = parts[name]
            tape.prepend(lengths, items)

    def states_of(self, ids: Sequence[bytes]) -> Array:
        """The states of the living rows that have these ids."""
        self._catch_up_index()
        numbers = np.unique(self._index.candidates(tags_of(byte_rows(ids)), self.first, self.end, self.end))
        self.borrow(numbers)
        places, texts, wanted = self.places(numbers), self.parts["ids"].rows, set(ids)
        states = self.states.items[[at for at in places if texts.items[span(texts, at)].tobytes() in wanted]]
        self.give_back()
        return states

    def give_back(self, steps: Array | None = None) -> None:
        """`steps` are those that changed the rows meanwhile."""
        if self._cold and len(self._borrowed):
            if steps is not None:
                self._cold.amend(steps[steps["row"] < self._hot_from])
            self._drop(len(self._borrowed))
            self._borrowed = _NONE

    def places(self, rows: Array) -> Array:
        """Where rows that are in memory, or borrowed, lie in the tapes."""
        places = rows - (self._hot_from - len(self._borrowed))
        if len(self._borrowed):
            places[rows < self._hot_from] = np.searchsorted(self._borrowed, rows[rows < self._hot_from])
        return places

    def with_room(self, rows: int, id_bytes: int, entries: int) -> RowTable:
        """The table for a kernel that appends and indexes rows. Call `keep` afterwards, and extend the other parts."""
        self._index.reserve(rows, self.first, self.end)
        ids, features = self.parts["ids"].with_room(rows, id_bytes), self.parts["features"].with_room(rows, entries)
        return RowTable(self._borrowed, self._hot_from, self.states.with_room(rows), ids, features, self._index.slots)

    def keep(self, end: int) -> None:
        size = len(self.states) + end - self.end
        for tape in (self.states, self.parts["ids"], self.parts["features"]):
            tape.keep(size)
        self.end = self._indexed_to = end

    def newest(self, count: int) -> dict[str, Packed]:
        """The last rows' parts, but for those that are empty. Valid until the rows next grow."""
        parts = {name: tape.between(len(self.states) - count, len(self.states)) for name, tape in self.parts.items()}
        return {name: part for name, part in parts.items() if len(part[1])}

    def restore(self, first_row: int, count: int, parts: Mapping[str, Packed], steps: Array) -> None:
        """Append the stored rows that are not here yet, and bring all rows up to date with stored steps."""
        known = min(self.end - first_row, count)
        for name, tape in self.parts.items():
            lengths, items = parts.get(name) or (np.zeros(count, np.int64), np.empty(0, tape.dtype))
            tape.extend(lengths[known:], items[int(lengths[:known].sum()) :])
        apply_steps(self.states.with_room(count - known), steps["row"] - self._hot_from, steps)
        self.states.keep(len(self.states) + count - known)
        self.end += count - known
        if self._cold and self.first < self._hot_from:
            self._cold.amend(steps[(self.first <= steps["row"]) & (steps["row"] < self._hot_from)])

    def recover(self, first: int) -> Iterator[None]:
        """Begin at row `first`, with whatever the disk holds. The caller has checked that it reaches back so far."""
        self.first = self.end = first
        for start, ids in self._cold.recover() if self._cold else ():
            numbers = start + np.arange(len(ids.bounds) - 1)
            self._index.add(tags_of(ids)[numbers >= first], numbers[numbers >= first], first, self.end)
            self.end = max(start + len(numbers), first)
            yield
        self._hot_from = self._indexed_to = self.end

    def expire_before(self, row: int) -> None:
        self.first = max(self.first, min(row, self.end))
        if self.first > self._hot_from:
            self._drop(self.first - self._hot_from)
            self._hot_from = self.first

    def release_disk(self) -> None:
        """Only with a snapshot: until then, a replay may need the rows that have expired since the last one."""
        if self._cold:
            self._cold.drop_before(min(self.first, self._cold.end))

    def spill(self) -> None:
        """Where memory is over its budget, move the oldest rows to disk until it is a little under.

        Rows on disk count too, for what they take in memory, but always leave the newest an eighth of the budget.
        """
        size = self.states.items.nbytes + sum(tape.size_bytes for tape in self.parts.values())
        budget = max(self.budget_bytes - _COLD_ROW_BYTES * (self._hot_from - self.first), self.budget_bytes / 8)
        if self._cold and size > budget and (count := int(len(self.states) * (1 - 0.9 * budget / size))):
            self._catch_up_index()
            parts = {name: tape.between(0, count) for name, tape in self.parts.items()}
            self._cold.add(self._hot_from, self.states.items[:count], parts)
            self._drop(count)
            self._hot_from += count

    def _drop(self, count: int) -> None:
        self.states.drop(count)
        for tape in self.parts.values():
            tape.drop(count)

    def _catch_up_index(self) -> None:
        start = max(self._indexed_to, self._hot_from)
        if start < self.end:
            place = start - self._hot_from
            tags = tags_of(ragged(*self.parts["ids"].between(place, len(self.states))))
            wanted = self.states.items["kind"][place:] != CLAIM
            self._index.add(tags[wanted], start + np.flatnonzero(wanted), self.first, start)
            self._indexed_to = self.end


def _distinct(numbers: Array) -> Array:
    """`np.unique` hashes them first, which is many times slower where they come in sorted runs."""
    numbers = np.sort(numbers, kind="stable")
    return numbers[np.diff(numbers, prepend=NO_ROW) > 0]


@inner
def place_of(table: RowTable, row: int) -> int:
    if row >= table.hot_from:
        return row - table.hot_from + len(table.borrowed)
    low, high = 0, len(table.borrowed)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if table.borrowed[middle] < row else (low, middle)
    return low


@inner
def find(table: RowTable, id_text: Array, tag: int, alive_from: int, end: int) -> tuple[int, int]:
    """The living row with this id or NO_ROW, and the slot in which to file a new row under it."""
    slot, free = home(table.slots, tag), -1
    while table.slots[slot]:
        row = row_in(table.slots[slot], end)
        if row < alive_from:
            free = slot if free < 0 else free
        elif table.slots[slot] >> 32 == tag:
            place = place_of(table, row)
            if table.states[place]["kind"] != CLAIM and same_bytes(table.ids.items[span(table.ids, place)], id_text):
                return row, slot
        slot = following(table.slots, slot)
    return NO_ROW, slot if free < 0 else free
