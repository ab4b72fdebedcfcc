"""Rows of floats alone, which become msgpack without a Python object for each value."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from learners.compiled import Array
from schemas.formats import pack


class FloatRows(Sequence[Any]):
    def __init__(self, make_row: Callable[..., Any], columns: Sequence[Sequence[float]]) -> None:
        self._make_row, self._columns = make_row, columns

    def __len__(self) -> int:
        return len(self._columns[0])

    def __getitem__(self, at: Any) -> Any:
        chosen = [column[at] for column in self._columns]
        return FloatRows(self._make_row, chosen) if isinstance(at, slice) else self._make_row(*chosen)

    def __iter__(self) -> Iterator[Any]:
        return map(self._make_row, *self._columns)

    def packed(self) -> Array:
        """(rows, bytes). Rows differ only in their floats, and those begin where zeros and minus zeros differ."""
        zeros, minus_zeros = (
            np.frombuffer(pack(self._make_row(*[zero] * len(self._columns))), np.uint8) for zero in (0.0, -0.0)
        )
        rows = np.tile(zeros, (len(self), 1))
        for start, column in zip(np.flatnonzero(zeros != minus_zeros), self._columns, strict=True):
            rows[:, start : start + 8].view(">f8")[:, 0] = column
        return rows
