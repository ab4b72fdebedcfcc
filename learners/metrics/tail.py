"""Notices when the very largest errors come too often, which a rare class can do while the mean error hardly moves.

An error's p-value is the share of errors so far that were as large. A conformal test martingale (Vovk, Nouretdinov,
Gammerman 2003) bets on small ones, with a new bet begun at every error as in the Shiryaev-Roberts procedure. While the
errors are exchangeable, alarms are on average at least `ERRORS_PER_FALSE_ALARM` apart.

Errors are told apart only where they differ by about a factor of 2 in the chance that was given to the truth. So scores
that creep as a model learns set no records.
"""

import math
from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner

ERRORS_PER_FALSE_ALARM = 2e6
_STAKE = 0.01
"""The share of the capital that is bet, on as large a share of the errors."""
_POWER = 0.2
_GRADES = 40


class Tail(NamedTuple):
    at_least: Array
    """How many errors reached each grade."""
    capital: Array
    """(1,)"""


def empty_tail() -> Tail:
    return Tail(np.zeros(_GRADES), np.zeros(1))


@inner
def forget_tail(tail: Tail) -> None:
    tail.at_least[:] = tail.capital[0] = 0.0


@inner
def has_swollen(tail: Tail, brier: float) -> bool:
    """Take in a Brier score, which rounding may have left just below 0."""
    grade = int(-math.log2(max(1 - math.sqrt(abs(brier)), 2.0 ** (1 - _GRADES))))
    for reached in range(grade + 1):
        tail.at_least[reached] += 1
    rank = tail.at_least[grade] / tail.at_least[0] / _STAKE
    winnings = _POWER * rank ** (_POWER - 1) if rank < 1 else 0.0
    tail.capital[0] = (tail.capital[0] + 1) * (1 - _STAKE + winnings)
    return bool(tail.capital[0] >= ERRORS_PER_FALSE_ALARM)
