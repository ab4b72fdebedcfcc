"""From an ensemble's votes to probabilities: each class's share, raised to a power that is learned online."""

import math

from learners.compiled import Array, inner
from learners.slope import fit_slope, to_sloped_probabilities

_BENEFIT_OF_DOUBT = 0.02
"""Shared among the classes, so that one with no vote is still possible."""


@inner
def to_probabilities(power: Array, votes: Array) -> None:
    _to_log_shares(votes)
    to_sloped_probabilities(power, votes)


@inner
def learn_power(power: Array, votes: Array, label: int) -> None:
    """The votes were cast before their label was learned."""
    _to_log_shares(votes)
    fit_slope(power, votes, label)


@inner
def _to_log_shares(votes: Array) -> None:
    total = votes.sum() or 1.0
    for label in range(len(votes)):
        votes[label] = math.log(votes[label] / total + _BENEFIT_OF_DOUBT / len(votes))
