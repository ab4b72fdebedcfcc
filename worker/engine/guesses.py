"""Recognising a key of up to 32 bytes that has come before, in a few comparisons of words."""

import numpy as np

from learners.compiled import Array, inner
from worker.engine.memory import word_at

WORDS = 4
GUESS = np.dtype([("size", "i8"), ("meaning", "i8"), ("words", "i8", (WORDS,)), ("masks", "i8", (WORDS,))])
"""Its meaning is whatever its user worked out from the key. With a size of zero, it fits nothing."""


@inner
def fits(guess: np.void, data: Array, at: int) -> bool:
    if not guess["size"] or at + 8 * WORDS > len(data):
        return False
    differing = 0
    for word in range(WORDS):
        differing |= (word_at(data, at + 8 * word, 8) ^ guess["words"][word]) & guess["masks"][word]
    return not differing


@inner
def remember(guess: np.void, data: Array, at: int, size: int, meaning: int) -> None:
    guess["size"], guess["meaning"] = size if size <= 8 * WORDS <= len(data) - at else 0, meaning
    for word in range(WORDS):
        kept = min(size - 8 * word, 8)
        guess["words"][word] = word_at(data, at + 8 * word, 8)
        guess["masks"][word] = -1 << 64 - 8 * kept if kept > 0 else 0
