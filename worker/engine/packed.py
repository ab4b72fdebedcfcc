"""Stepping through msgpack inside kernels. Only `read` is safe on bytes that may not be well formed."""

from typing import Any

import numpy as np

from learners.compiled import Array, inner
from worker.engine.memory import word_at

NOTHING, INTEGER, FLOAT, TEXT, LIST, MAP = range(6)
"""Null and extension types are NOTHING, booleans are INTEGER, and binary data is TEXT."""


@inner
def read(data: Array, at: int) -> tuple[int, Any, float, int]:
    """The value at `at` as (kind, integer, number, next position).

    `integer` is an INTEGER's value, a FLOAT's bits, or the length of the others. A TEXT ends at the next position; the
    items of a LIST or a MAP begin there.
    """
    tag: Any = np.int64(data[np.uint64(at)])
    at += 1
    if 0xA0 <= tag <= 0xBF:
        return TEXT, tag - 0xA0, 0.0, at + tag - 0xA0
    if tag == 0xCB:
        bits = word_at(data, at, 8)
        return FLOAT, bits, np.int64(bits).view(np.float64), at + 8
    if tag <= 0x7F or tag >= 0xE0:
        return INTEGER, np.int64(np.int8(tag)), float(np.int8(tag)), at
    if tag <= 0x9F:
        return MAP if tag <= 0x8F else LIST, tag & 0x0F, 0.0, at
    if tag <= 0xC3:
        return INTEGER if tag >= 0xC2 else NOTHING, tag & 1, float(tag & 1), at
    if 0xD4 <= tag <= 0xD8:
        return NOTHING, 0, 0.0, at + 1 + (1 << (tag - 0xD4))
    size = _SIZES[tag - 0xC4]
    value, at = word_at(data, at, size), at + size
    if tag <= 0xC6 or 0xD9 <= tag <= 0xDB:
        return TEXT, value, 0.0, at + value
    if tag <= 0xC9:
        return NOTHING, 0, 0.0, at + 1 + value
    if tag == 0xCA:
        number = np.float64(np.uint32(value).view(np.float32))
        return FLOAT, np.float64(number).view(np.int64), number, at
    if tag <= 0xCF:
        return INTEGER, value, float(np.uint64(value)), at
    if tag <= 0xD3:
        value = (value << (64 - 8 * size)) >> (64 - 8 * size)
        return INTEGER, value, float(value), at
    return LIST if tag <= 0xDD else MAP, value, 0.0, at


@inner
def is_string(tag: int) -> bool:
    """As opposed to binary data."""
    return 0xA0 <= tag <= 0xBF or 0xD9 <= tag <= 0xDB


@inner
def skip(data: Array, at: int, values: int) -> int:
    while values:
        kind, size, _, at = read(data, at)
        values += (2 * size if kind == MAP else size if kind == LIST else 0) - 1
    return at


_SIZES = np.array([1, 2, 4, 1, 2, 4, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 0, 0, 0, 0, 0, 1, 2, 4, 2, 4, 2, 4])
"""The bytes of the length or number that follows each tag from 0xC4 to 0xDF."""
