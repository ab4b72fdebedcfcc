"""Columns of byte strings, kept end to end: as Python objects they would not stay in the processor's cache."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from learners.arrays import Ragged
from learners.compiled import Array

Blobs: TypeAlias = Any
"""An Arrow array of byte strings, some of which may be null."""

_BYTES = pa.large_binary()
POOL = pa.system_memory_pool()
"""Arrow's default pool hands freed pages back so soon that each batch would fault them in again."""


def blobs(items: Iterable[bytes | str | None]) -> Blobs:
    return pa.array(items if isinstance(items, list) else list(items), _BYTES, memory_pool=POOL)


def digits_of(integers: Sequence[int]) -> Blobs:
    """Raises OverflowError past 63 bits."""
    return pa.array(integers, pa.int64(), memory_pool=POOL).cast(pa.large_string(), memory_pool=POOL).view(_BYTES)


def joined(columns: Sequence[Blobs]) -> Blobs:
    return columns[0] if len(columns) == 1 else pa.concat_arrays(columns, POOL) if columns else _NONE


def joined_columns(tables: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Join each of their columns, be it blobs or numbers."""
    columns = zip(*tables, strict=True)
    return [np.concatenate(each) if isinstance(each[0], np.ndarray) else joined(each) for each in columns]


def picked_columns(table: tuple[Any, ...], places: Array) -> list[Any]:
    """These rows of each column, be it blobs or numbers."""
    take = _compute().take
    return [each[places] if isinstance(each, np.ndarray) else take(each, places, memory_pool=POOL) for each in table]


def side_by_side(pieces: Sequence[Blobs | bytes], count: int) -> Blobs:
    """Each row's pieces as one. Bytes are the same in all rows."""
    if all(isinstance(piece, bytes) for piece in pieces):
        return blobs([b"".join(pieces)] * count)
    typed = (pa.scalar(piece, _BYTES) if isinstance(piece, bytes) else piece for piece in (*pieces, b""))
    return _compute().binary_join_element_wise(*typed, memory_pool=POOL)


def as_rows(column: Blobs) -> Ragged:
    """Without a copy. A null is an empty row."""
    _, offsets, data = column.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)
    return Ragged(bounds, np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]])


def from_rows(rows: Ragged) -> Blobs:
    """Without a copy. Here the items begin at zero, whatever the first bound is."""
    return pa.Array.from_buffers(_BYTES, len(rows.bounds) - 1, [None, *map(pa.py_buffer, rows)])


def as_text(column: Blobs) -> Any:
    """An Arrow array of strings, or None unless all are UTF-8."""
    try:
        (text := column.view(pa.large_string())).validate(full=True)
    except pa.ArrowInvalid:
        return None
    return text


def sizes_of(column: Blobs) -> Array:
    bounds = as_rows(column).bounds
    return bounds[1:] - bounds[:-1]


def beginnings(column: Blobs, size: int) -> set[bytes]:
    """The different ways in which those of at least `size` bytes begin."""
    return set(_heads(column, size)[1].tolist())


def begin_with(column: Blobs, prefix: bytes) -> Array:
    found, heads = _heads(column, len(prefix))
    found[found] = heads == np.void(prefix)
    return found


def _heads(column: Blobs, size: int) -> tuple[Array, Array]:
    """Which have at least `size` bytes, and those bytes."""
    (bounds, data), long_enough = as_rows(column), sizes_of(column) >= size
    starts = bounds[:-1][long_enough] - bounds[0]
    return long_enough, data[starts[:, None] + np.arange(size)].view(f"V{size}").ravel()


def _compute() -> Any:
    """Slow to import, and most workers never need it."""
    return import_module("pyarrow.compute")


_NONE = blobs([])
