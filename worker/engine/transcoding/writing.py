"""What the kernels share: room for their rows, msgpack's tags, and noticing a repeated key."""

from collections.abc import Callable
from typing import Any

import numpy as np

from learners.arrays import Ragged
from learners.compiled import Array, inner
from worker.engine.memory import copy_items, put_word
from worker.engine.tape import scratch

DECLINED = -1
NIL, FALSE, TRUE, FLOAT, UNSIGNED, INTEGER = 0xC0, 0xC2, 0xC3, 0xCB, 0xCF, 0xD3
BINARY, STRING, LIST, MAP = 0xC6, 0xDB, 0xDD, 0xDF
SHORT_STRING = 0xA0
"""Plus its size, which is under 32."""
HEADER_BYTES = 5
"""Of a LIST, a MAP or a long text: the tag and the size."""
MOST_KEYS = 2048

_MOST_GROWTH = 16
"""JSON grows 9 times at most. Avro and Protobuf may grow more, and is then declined."""
_KEY = np.dtype([("record", "u4"), ("hash", "u4")])


def transcoded(records: Ragged, write: Callable[[Ragged, Array], None]) -> Ragged:
    """`write` gets the rows to fill, and the table for `is_repeated`."""
    rows = Ragged(np.zeros(len(records.bounds), np.int64), scratch(_MOST_GROWTH * len(records.items), np.uint8))
    write(rows, np.zeros(2 * MOST_KEYS, _KEY))
    return Ragged(rows.bounds, rows.items[: rows.bounds[-1]].copy())


@inner
def put(out: Array, at: int, tag: int, size: int, word: Any) -> int:
    """A tag and a number of `size` bytes. Return where they end."""
    out[np.uint64(at)] = tag
    put_word(out, at + 1, size, word)
    return at + 1 + size


@inner
def put_text(out: Array, at: int, tag: int, text: Array) -> int:
    is_short = tag == STRING and len(text) < 32
    at = put(out, at, SHORT_STRING + len(text), 0, 0) if is_short else put(out, at, tag, 4, len(text))
    copy_items(out[at:], text)
    return at + len(text)


@inner
def is_repeated(keys: Array, record: int, owner: int, key_hash: Any) -> bool:
    """For up to MOST_KEYS of a record, whose objects `owner` tells apart. True too, rarely, for two of one hash."""
    hashed = np.uint32((np.uint64(key_hash) + np.uint64(owner) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32))
    slot = np.uint64(hashed & 2 * MOST_KEYS - 1)
    while keys[slot]["record"] == record + 1:
        if keys[slot]["hash"] == hashed:
            return True
        slot = slot + np.uint64(1) & np.uint64(2 * MOST_KEYS - 1)
    keys[slot]["record"], keys[slot]["hash"] = record + 1, hashed
    return False
