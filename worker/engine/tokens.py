"""The number that stands for a text or a code under a feature's name."""

import numpy as np

from learners.compiled import Array, inner
from learners.randomness import scrambled
from worker.engine.hashing import hash_byte, hash_bytes
from worker.engine.packed import FLOAT

DIGITS = 21
_MINUS, _ZERO = b"-0"


@inner
def token_of_text(name_hash: np.uint64, text: Array) -> float:
    return float(scrambled(hash_bytes(hash_byte(name_hash, 0), text)))


@inner
def token_of_code(name_hash: np.uint64, digits: Array, kind: int, integer: int, number: float) -> float:
    """A code is the same category whether it is written `7`, `7.0` or `"7"`."""
    if kind == FLOAT and abs(number) < 2.0**63 and number == int(number):
        integer = int(number)
    elif kind == FLOAT:
        name_hash = hash_byte(name_hash, 0)
    return token_of_text(name_hash, digits[spell(digits, integer, number) :])


@inner
def spell(digits: Array, integer: int, sign: float) -> int:
    """Write an integer's decimal text at the end of `digits`, and return where it begins."""
    rest, start = np.uint64(-integer if sign < 0 else integer), DIGITS
    while rest or start == DIGITS:
        start -= 1
        digits[start] = _ZERO + np.int64(rest % np.uint64(10))
        rest //= np.uint64(10)
    if sign < 0:
        start -= 1
        digits[start] = _MINUS
    return start
