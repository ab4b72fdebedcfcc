"""Hashing bytes inside kernels. Stored text features hold these hashes, so they never change."""

import numpy as np

from learners.compiled import Array, inner

SEED = np.uint64(0xCBF29CE484222325)


@inner
def hash_byte(state: np.uint64, byte: int) -> np.uint64:
    """One step of FNV-1a."""
    return (state ^ np.uint64(byte)) * np.uint64(0x100000001B3)


@inner
def hash_bytes(state: np.uint64, data: Array) -> np.uint64:
    for byte in data:
        state = hash_byte(state, byte)
    return state
