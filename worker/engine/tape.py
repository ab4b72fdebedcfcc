"""Arrays that grow at the back and are dropped from the front, at constant cost per item."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from learners.arrays import Ragged, ragged
from learners.compiled import Array, inner
from worker.engine.memory import copy_items

Packed = tuple[Any, Any]
"""Rows of unequal length, as an array of their lengths and an array of their items."""

_GENEROUS_BYTES = 4 << 20
"""Up to this size a tape doubles, so that its items are moved less often."""
_MOST_SPARE_BYTES = 256 << 20
"""Past that size it also reserves addresses, up to this many."""


class Tape:
    def __init__(self, dtype: DTypeLike) -> None:
        self._buffer = np.empty(0, dtype)
        self._start = self._stop = self._margin = self._end = 0
        """The buffer is used up to `_end`. The rest takes no memory, and lets it grow with no copy."""

    def __len__(self) -> int:
        return self._stop - self._start

    @property
    def items(self) -> Array:
        return self._buffer[self._start : self._stop]

    def with_room(self, room: int) -> Array:
        """The items, followed by space for `room` more. `keep` then says how much of it was filled."""
        if self._stop + room > self._end:
            self._move(room)
        return self._buffer[self._start : self._stop + room]

    def keep(self, length: int) -> None:
        self._stop = self._start + length

    def extend(self, items: Array) -> None:
        size = len(self)
        _copy(self.with_room(len(items))[size:], items)
        self.keep(size + len(items))

    def prepend(self, items: Array) -> None:
        if len(items) > self._start:
            self._margin = 2 * len(items)
            self._move(0)
        self._start -= len(items)
        _copy(self.items[: len(items)], items)

    def drop(self, count: int) -> None:
        self._start += count

    def _move(self, room: int) -> None:
        size, start, itemsize = len(self), self._margin, self._buffer.itemsize
        needed = start + size + room
        slack = max(needed // 2, min(needed, _GENEROUS_BYTES // itemsize))
        if self._end < needed + slack // 2:
            self._end = needed + slack
        buffer = self._buffer
        if not self._end <= min(len(buffer), needed + 2 * slack):
            self._end = needed + slack
            spare = min(7 * self._end, _MOST_SPARE_BYTES // itemsize) if self._end * itemsize > _GENEROUS_BYTES else 0
            buffer = np.empty(self._end + spare, buffer.dtype)
        if buffer is not self._buffer or start != self._start:
            _copy(buffer[start : start + size], self.items)
        self._buffer, self._start, self._stop = buffer, start, start + size


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.tape = Tape(np.uint8)


_scratch = _Scratch()


def scratch(count: int, dtype: DTypeLike) -> Array:
    """Room for the most that a kernel could write, until this thread's next call. New pages would cost more."""
    return _scratch.tape.with_room(count * np.dtype(dtype).itemsize).view(dtype)


def _copy(target: Array, items: Array) -> None:
    """As bytes, since numpy copies records field by field."""
    target.view(np.uint8)[:] = np.ascontiguousarray(items, target.dtype).view(np.uint8)


class RaggedTape:
    """A tape of rows of unequal length."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)
        self._bounds, self._items = Tape(np.int64), Tape(dtype)
        self._bounds.extend(np.zeros(1, np.int64))

    @property
    def rows(self) -> Ragged:
        return Ragged(self._bounds.items, self._items.items)

    def with_room(self, rows: int, items: int) -> Ragged:
        return Ragged(self._bounds.with_room(rows), self._items.with_room(items))

    def keep(self, rows: int) -> None:
        self._bounds.keep(rows + 1)
        self._items.keep(self._size(rows))

    def extend(self, lengths: Array, items: Array) -> None:
        self._bounds.extend(self._bounds.items[-1] + np.cumsum(lengths, dtype=np.int64))
        self._items.extend(items)

    def prepend(self, lengths: Array, items: Array) -> None:
        self._bounds.prepend(self._bounds.items[0] - np.cumsum(lengths[::-1], dtype=np.int64)[::-1])
        self._items.prepend(items)

    def between(self, start: int, stop: int) -> Packed:
        """The items are valid until the tape next grows."""
        bounds = self._bounds.items[start : stop + 1]
        return (bounds[1:] - bounds[:-1]).astype(np.uint32), self._items.items[self._size(start) : self._size(stop)]

    @property
    def size_bytes(self) -> int:
        return self._bounds.items.nbytes + self._items.items.nbytes

    def drop(self, rows: int) -> None:
        self._items.drop(self._size(rows))
        self._bounds.drop(rows)

    def _size(self, rows: int) -> int:
        return int(self._bounds.items[rows] - self._bounds.items[0])


@inner
def put_row(rows: Ragged, index: int, items: Array) -> None:
    """Write the row that follows the last one, into the room after it."""
    start = rows.bounds[index] - rows.bounds[0]
    copy_items(rows.items[start:], items)
    rows.bounds[index + 1] = rows.bounds[index] + len(items)


def end_to_end(arrays: Sequence[Array]) -> Array:
    """As bytes, since numpy would work out a common layout for every pair of records."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)


def joined(parts: Sequence[Packed]) -> Packed:
    return end_to_end([lengths for lengths, _ in parts]), end_to_end([items for _, items in parts])


def byte_rows(parts: Sequence[bytes]) -> Ragged:
    return ragged(np.fromiter(map(len, parts), np.int64, len(parts)), np.frombuffer(bytearray().join(parts), np.uint8))
