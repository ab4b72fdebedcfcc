"""Sums at twice the precision of a float, as pairs (Knuth's two-sum, Dekker's product).

A wild label that is later corrected leaves nothing behind, and a variance survives a large offset.
"""

from learners.compiled import Array, inner


@inner
def add(pair: Array, value: float) -> None:
    total = pair[0] + value
    kept = total - pair[0]
    pair[1] += (pair[0] - (total - kept)) + (value - kept)
    pair[0] = total


@inner
def add_square(pair: Array, value: float, sign: int) -> None:
    spread = value * (2.0**27 + 1)
    high = spread - (spread - value)
    low = value - high
    square = value * value
    add(pair, sign * square)
    add(pair, sign * (((high * high - square) + 2 * high * low) + low * low))
