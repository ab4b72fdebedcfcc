"""What several formats write in the same way: varints, single floats and UTF-8."""

from typing import Any

import numpy as np

from learners.compiled import Array, inner, outlined
from worker.engine.memory import byte_at, word_of


@inner
def varint(data: Array, at: int) -> tuple[Any, int]:
    """Its 64 bits, and where it ends. One with more bits, or with a needless byte, ends past the record."""
    value: Any = 0
    for place in range(10):
        byte = byte_at(data, at + place)
        value |= (byte & 127) << 7 * place
        if byte < 128:
            is_plain = place == 0 or (byte > 0 and (place < 9 or byte == 1))
            return value, at + place + 1 if is_plain else len(data) + 1
    return 0, len(data) + 1


@inner
def from_zigzag(value: Any) -> Any:
    return np.int64(np.uint64(value) >> np.uint64(1)) ^ -(value & 1)


@inner
def float_bits(single_bits: int) -> Any:
    """Those of the same number as a double."""
    return np.float64(np.float64(np.uint32(single_bits).view(np.float32))).view(np.int64)


@inner
def is_utf8(text: Array) -> bool:
    bits = 0
    for start in range(0, len(text), 8):
        bits |= word_of(text, start)
    return not bits & ~0x7F7F7F7F7F7F7F7F or _is_well_formed(text)


@outlined
def _is_well_formed(text: Array) -> bool:
    at = 0
    while at < len(text):
        lead = byte_at(text, at)
        more = (lead >= 0x80) + (lead >= 0xE0) + (lead >= 0xF0)
        code = lead & 0x3F >> more
        for place in range(at + 1, at + 1 + more):
            if byte_at(text, place) >> 6 != 2:
                return False
            code = code << 6 | byte_at(text, place) & 0x3F
        in_range = _LEAST_CODES[more] <= code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF
        if more and not (0xC0 <= lead < 0xF8 and in_range):
            return False
        at += 1 + more
    return True


_LEAST_CODES = np.array([0, 0x80, 0x800, 0x10000])
"""By how many bytes follow the first."""
