"""Arrays that grow at the back and are dropped from the front, at constant cost per item."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from learners.arrays import Ragged, ragged
from learners.compiled import Array, inner


class Tape:
    def __init__(self, dtype: DTypeLike) -> None:
        self._buffer = np.empty(0, dtype)
        self._start = self._stop = 0

    def __len__(self) -> int:
        return self._stop - self._start

    @property
    def items(self) -> Array:
        return self._buffer[self._start : self._stop]

    def with_room(self, room: int) -> Array:
        """The items, followed by space for `room` more. `keep` then says how much of it was filled."""
        if self._stop + room > len(self._buffer):
            size, needed = len(self), len(self) + room
            fits = 1.25 * needed <= len(self._buffer) <= 8 * needed
            buffer = self._buffer if fits else np.empty(2 * needed, self._buffer.dtype)
            buffer[:size].view(np.uint8)[:] = self.items.view(np.uint8)  # numpy copies records field by field.
            self._buffer, self._start, self._stop = buffer, 0, size
        return self._buffer[self._start : self._stop + room]

    def keep(self, length: int) -> None:
        self._stop = self._start + length

    def extend(self, items: Array) -> None:
        size = len(self)
        self.with_room(len(items))[size:].view(np.uint8)[:] = np.ascontiguousarray(items, self._buffer.dtype).view(
            np.uint8
        )
        self.keep(size + len(items))

    def drop(self, count: int) -> None:
        self._start += count


class RaggedTape:
    """A tape of rows of unequal length."""

    def __init__(self, dtype: DTypeLike) -> None:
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

    def tail(self, start: int) -> tuple[Array, Array]:
        """The lengths and the items of the rows from `start` on. The items are valid until the tape next grows."""
        bounds = self._bounds.items
        return (bounds[start + 1 :] - bounds[start:-1]).astype(np.uint16), self._items.items[self._size(start) :]

    def drop(self, rows: int) -> None:
        self._items.drop(self._size(rows))
        self._bounds.drop(rows)

    def _size(self, rows: int) -> int:
        return int(self._bounds.items[rows] - self._bounds.items[0])


@inner
def put_row(rows: Ragged, index: int, items: Array) -> None:
    """Write the row that follows the last one, into the room after it."""
    start = rows.bounds[index] - rows.bounds[0]
    for at in range(len(items)):
        rows.items[start + at] = items[at]
    rows.bounds[index + 1] = rows.bounds[index] + len(items)


def byte_rows(parts: Sequence[bytes]) -> Ragged:
    return ragged(np.fromiter(map(len, parts), np.int64, len(parts)), np.frombuffer(bytearray().join(parts), np.uint8))
