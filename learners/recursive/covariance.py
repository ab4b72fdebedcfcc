"""The inverse of a growing sum of outer products, kept by rank-one updates (Sherman, Morrison 1950).

Three things keep it sound for ever. It stays symmetric to the bit. A variance that forgetting has blown up, because no
input moves its weight, is brought back by observing that weight where it stands. And a variance that is not positive,
whether new or broken by rounding, starts from the prior.
"""

import math
from typing import NamedTuple

from learners.compiled import Array, inner, outlined
from learners.dense import dot
from learners.scaling import LARGEST

WINDUP = 10.0
"""How far above the prior a variance may grow."""


class Drift(NamedTuple):
    """What is believed of the weights at first, and how that belief loosens at each step."""

    prior: float
    forgetting: float
    process_noise: float


@outlined
def absorb(covariance: Array, drift: Drift, terms: Array, weight: float, gain: Array) -> float:
    """Observe `terms`. Write the gain, and return their variance beforehand: NaN, with no gain, on an overflow."""
    _mend(covariance, drift.prior, gain)
    spread = project(covariance, terms, gain)
    if spread < 0:
        covariance[:] = 0.0
        _mend(covariance, drift.prior, gain)
        spread = project(covariance, terms, gain)
    if not spread <= LARGEST:
        gain[:] = 0.0
        return math.nan
    root = math.sqrt(weight / (1 + weight * spread))
    _multiply(gain, root)
    _subtract_square(covariance, gain, 1 / drift.forgetting)
    _multiply(gain, root)
    for at in range(len(terms)):
        covariance[at, at] += drift.process_noise
    return spread


@inner
def project(covariance: Array, terms: Array, product: Array) -> float:
    """Write the covariance times the terms, and return the terms' variance."""
    for row in range(len(terms)):
        product[row] = dot(covariance[row], terms)
    return dot(product, terms)


@outlined
def _mend(covariance: Array, prior: float, room: Array) -> None:
    for at in range(len(room)):
        variance = covariance[at, at]
        if not variance > 0:
            covariance[at] = 0.0
            covariance[:, at] = 0.0
            covariance[at, at] = prior
        elif variance > WINDUP * prior:
            for other in range(len(room)):
                room[other] = covariance[at, other] * math.sqrt(variance - prior) / variance
            _subtract_square(covariance, room, 1.0)


@inner
def _subtract_square(covariance: Array, vector: Array, then_times: float) -> None:
    for at in range(len(vector)):
        row, factor = covariance[at], vector[at]
        for other in range(len(vector)):
            row[other] = (row[other] - factor * vector[other]) * then_times


@inner
def _multiply(vector: Array, factor: float) -> None:
    for at in range(len(vector)):
        vector[at] *= factor
