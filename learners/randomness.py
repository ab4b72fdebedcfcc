"""Random numbers whose whole state is one array, so that a saved model goes on as an unsaved one would (SplitMix64)."""

import math

import numpy as np

from learners.compiled import Array, inner


def generator(seed: int) -> Array:
    return np.array([seed], np.uint64)


@inner
def scrambled(bits: np.uint64) -> int:
    """53 well-mixed bits, which a float holds exactly."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11))  # type: ignore[return-value]


@inner
def uniform(state: Array) -> float:
    """From 0, and below 1."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    return scrambled(state[0]) / 2.0**53


@inner
def below(state: Array, bound: int) -> int:
    return int(uniform(state) * bound)


@inner
def normal(state: Array) -> float:
    return math.sqrt(-2 * math.log(1 - uniform(state))) * math.cos(2 * math.pi * uniform(state))
