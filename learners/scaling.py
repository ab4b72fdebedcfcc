"""Online standardisation that outliers cannot wreck, wherever in the stream they come.

Each column keeps a running mean and variance (Welford 1962) of values that are first pulled into its bounds. A young
column has no variance to judge an outlier by. So it remembers its first distinct values, takes its bounds from their
median and median deviation, and recomputes everything from them whenever another appears. The bounds also follow the
running statistics, so a real change of level is tracked.
"""

import math

import numpy as np

from learners.compiled import Array, inner, outlined

DEVIATIONS = 6.0
MEDIAN_DEVIATIONS = 10.0
HORIZON = 20_000
"""Older values fade with this time constant, in rows."""
REMEMBERED = 16
LARGEST = 1e150
"""Squares stay finite up to here."""
_MATURE = 1024
_DERIVE_EVERY = 16
"""A root and a division cost more than all the rest, and a mature column's deviation barely moves in so few rows."""

SCALE = np.dtype(
    [
        ("count", "<f8"),
        ("mean", "<f8"),
        ("variance", "<f8"),
        ("deviation", "<f8"),
        ("inverse_deviation", "<f8"),
        ("floor", "<f8"),
        ("ceiling", "<f8"),
        ("distinct", "<i8"),
        ("low", "<f8"),
        ("high", "<f8"),
        ("first_values", "<f8", (REMEMBERED,)),
        ("first_counts", "<f8", (REMEMBERED,)),
    ]
)
"""`low` and `high` are the bounds that the first values gave; `floor` and `ceiling` are those in force."""


@inner
def pulled_in(scale: np.void, value: float) -> float:
    return _clamped(value, scale["floor"], scale["ceiling"])


@inner
def standardised(scale: np.void, value: float) -> float:
    return _clamped((value - scale["mean"]) * scale["inverse_deviation"], -DEVIATIONS, DEVIATIONS)


@inner
def observe(scale: np.void, value: float) -> None:
    count = scale["count"] = scale["count"] + 1
    if scale["distinct"] < REMEMBERED and _remember(scale, _clamped(value, -LARGEST, LARGEST)):
        _refit(scale)
        return
    _blend(scale, pulled_in(scale, value), 1 / (count if count < HORIZON else HORIZON))
    if count < _MATURE or int(count) & (_DERIVE_EVERY - 1) == 0:
        _derive(scale)


@inner
def _clamped(value: float, low: float, high: float) -> float:
    """Two instructions, where `min` and `max` would also look for NaN."""
    value = value if value > low else low
    return value if value < high else high


@inner
def _blend(scale: np.void, value: float, share: float) -> None:
    difference = value - scale["mean"]
    scale["mean"] += share * difference
    scale["variance"] = (1 - share) * (scale["variance"] + share * difference * difference)


@inner
def _derive(scale: np.void) -> None:
    deviation = scale["deviation"] = math.sqrt(scale["variance"])
    scale["inverse_deviation"] = 1 / deviation if deviation else 0.0
    scale["floor"] = max(min(scale["mean"] - DEVIATIONS * deviation, scale["low"]), -LARGEST)
    scale["ceiling"] = min(max(scale["mean"] + DEVIATIONS * deviation, scale["high"]), LARGEST)


@inner
def _remember(scale: np.void, value: float) -> bool:
    """Count the value in the table. Say whether to refit: when it is new, and each time the count doubles."""
    for at in range(scale["distinct"]):
        if scale["first_values"][at] == value:
            scale["first_counts"][at] += 1
            count = int(scale["count"])
            return count <= HORIZON and count & (count - 1) == 0
    scale["first_values"][scale["distinct"]] = value
    scale["first_counts"][scale["distinct"]] = 1
    scale["distinct"] += 1
    return True


@outlined
def _refit(scale: np.void) -> None:
    values, counts = scale["first_values"][: scale["distinct"]], scale["first_counts"]
    median = _median(values, counts, math.nan)
    reach = MEDIAN_DEVIATIONS * _median(values, counts, median)
    scale["low"], scale["high"] = median - reach, median + reach
    scale["mean"], scale["variance"], seen = median, 0.0, 0.0
    for at in range(len(values)):
        seen += counts[at]
        _blend(scale, min(max(values[at], scale["low"]), scale["high"]), counts[at] / seen)
    _derive(scale)


@inner
def _median(values: Array, counts: Array, centre: float) -> float:
    """The lower weighted median of the values or, given a centre, of their nonzero distances from it."""
    best = math.inf
    for candidate in values:
        if candidate != centre:
            balance = 0.0
            for at in range(len(values)):
                if values[at] != centre:
                    below = _distance(values[at], centre) <= _distance(candidate, centre)
                    balance += counts[at] if below else -counts[at]
            if balance >= 0:
                best = min(best, _distance(candidate, centre))
    return best if best < math.inf else 0.0


@inner
def _distance(value: float, centre: float) -> float:
    return value if math.isnan(centre) else abs(value - centre)
