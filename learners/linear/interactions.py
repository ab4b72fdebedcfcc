"""Products of named features, as hashed terms."""

from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner, outlined
from learners.contract import name_key
from learners.randomness import scrambled
from learners.steps import MAX_ENTRIES

_TERM = np.dtype([("token", "i8"), ("value", "f8")])


class Interactions(NamedTuple):
    pairs: Array
    """(pairs, 2) name keys."""
    terms: Array
    """Room for one example's. Two long lists of strings can have more, and the rest are left out."""


def interactions(pairs: tuple[tuple[str, str], ...]) -> Interactions:
    keys = np.array([name_key(name) for pair in pairs for name in pair], np.int64)
    return Interactions(keys.reshape(-1, 2), np.zeros(MAX_ENTRIES if pairs else 0, _TERM))


@outlined
def cross(pairs: Array, named: Array, terms: Array) -> int:
    """Write a term for each two entries that a pair names, and return how many there are."""
    count = 0
    for pair in pairs:
        for left in named:
            if left["name"] != pair[0]:
                continue
            for right in named:
                if right["name"] == pair[1]:
                    if count == len(terms):
                        return count
                    terms[count]["token"] = scrambled(np.uint64(scrambled(_token(left))) + _token(right))
                    terms[count]["value"] = left["value"] * right["value"]
                    count += 1
    return count


@inner
def _token(entry: np.void) -> np.uint64:
    return np.uint64(entry["exact"]) if entry["is_text"] else np.uint64(entry["name"])
