"""The partition that Kafka's Java client chooses for a key: MurmurHash2 of its bytes."""

from typing import Any

import numpy as np

from learners.arrays import Ragged, span
from learners.compiled import Array, kernel
from worker.engine.blobs import Blobs, as_rows


def partitions_of(keys: Blobs, partitions: int) -> Array:
    routes = np.empty(len(keys), np.int64)
    _route(as_rows(keys), partitions, routes)
    return routes


@kernel
def _route(keys: Ragged, partitions: int, routes: Array) -> None:
    multiplier, low_bits = 0x5BD1E995, 0xFFFFFFFF
    for at in range(len(routes)):
        key = keys.items[span(keys, at)]
        state = 0x9747B28C ^ len(key)
        for start in range(0, len(key), 4):
            word: Any = 0
            for byte in key[start : start + 4][::-1]:
                word = word << 8 | np.int64(byte)
            if start + 4 <= len(key):
                word = word * multiplier & low_bits
                state = (state * multiplier ^ (word ^ word >> 24) * multiplier) & low_bits
            else:
                state = (state ^ word) * multiplier & low_bits
        state = (state ^ state >> 13) * multiplier & low_bits
        routes[at] = ((state ^ state >> 15) & 0x7FFFFFFF) % partitions
