"""Hashing bytes inside kernels."""

import numpy as np

from learners.compiled import Array, inner
from worker.engine.memory import word_of

SEED = np.uint64(0xCBF29CE484222325)


@inner
def hash_byte(state: np.uint64, byte: int) -> np.uint64:
    """One step of FNV-1a. Stored text features hold these hashes, so they never change."""
    return (state ^ np.uint64(byte)) * np.uint64(0x100000001B3)


@inner
def hash_bytes(state: np.uint64, data: Array) -> np.uint64:
    for byte in data:
        state = hash_byte(state, byte)
    return state


@inner
def hash_words(seed: int, data: Array) -> np.uint64:
    """Quicker, for hashes that are never stored. Only its high bits are well mixed."""
    state = np.uint64(seed << 32 | len(data)) * np.uint64(0x9E3779B97F4A7C15)
    for start in range(0, len(data), 8):
        word = np.uint64(word_of(data, start))
        state = (state ^ state >> np.uint64(29) ^ word) * np.uint64(0x9E3779B97F4A7C15)
    return state
