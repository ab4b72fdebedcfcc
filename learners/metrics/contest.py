"""Whether a challenger has become better than the champion: a CUSUM e-detector (Shin, Ramdas and Rinaldo 2023).

Each challenger bets, at several stakes, that its loss on the next row will be below the champion's. A stake's wealth
is topped up to 1 before each bet, so a bad past is forgiven. While no challenger's expected loss is the lower one, the
mean wealth of any of them takes at least `PATIENCE` rows, on average, to reach the bar.

That needs gains between -1 and 1. Unbounded ones are divided by their recent peak, and the rare larger one is clipped.
"""

import math
from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner, kernel

PATIENCE = 1e7
_STAKES = 8
_PEAK_FADING, _PEAK_GROWTH = 1 - 1e-4, 4.0


class Contest(NamedTuple):
    champion: Array
    """(1,)"""
    wealth: Array
    """(models, stakes)"""
    peaks: Array
    """(models,)"""
    bounded: bool


def open_contest(models: int, champion: int, bounded: bool) -> Contest:
    """`bounded` losses lie between 0 and 1."""
    return Contest(np.array([champion]), np.ones((models, _STAKES)), np.zeros(models), bounded)


def champions_over(contest: Contest, losses: Array) -> Array:
    """Take in losses (models, rows), NaN where a model has none. Return the champion at first and after each row."""
    champions = np.full(losses.shape[1] + 1, contest.champion[0])
    _compete(contest, losses, champions[1:])
    return champions


@kernel
def _compete(contest: Contest, losses: Array, champions: Array) -> None:
    for row in range(len(champions)):
        champion = winner = contest.champion[0]
        bar = PATIENCE * (len(losses) - 1)
        for model in range(len(losses)):
            gain = losses[champion, row] - losses[model, row]
            if model != champion and not math.isnan(gain):
                wealth = _bet(contest.wealth[model], gain if contest.bounded else _scaled(contest.peaks, model, gain))
                if wealth > bar:
                    winner, bar = model, wealth
        if winner != champion:
            contest.champion[0] = winner
            contest.wealth[:] = 1.0
            contest.peaks[:] = 0.0
        champions[row] = winner


@inner
def _bet(wealth: Array, gain: float) -> float:
    stake, total = 1.0, 0.0
    for at in range(_STAKES):
        wealth[at] = max(wealth[at], 1.0) * (1 + stake * gain)
        stake, total = stake / 2, total + wealth[at]
    return total / _STAKES


@inner
def _scaled(peaks: Array, model: int, gain: float) -> float:
    """A peak grows by steps, or one wild label would mute the contest for millions of rows."""
    peak = peaks[model]
    peaks[model] = max(peak * _PEAK_FADING, min(abs(gain), peak * _PEAK_GROWTH)) if peak else abs(gain)
    return float(gain / max(peak, abs(gain))) if peak else 0.0
