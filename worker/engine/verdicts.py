"""The labels that drift, promotion and thresholds go by, and where among a batch's steps each begins to count."""

from typing import NamedTuple

import numpy as np

from learners.compiled import Array
from learners.steps import ASSUME, CONFIRM, CORRECT, LEARN
from worker.engine.rows import Rows


class Verdicts(NamedTuple):
    places: Array
    labels: Array
    times: Array
    steps_before: Array


def on_arrival(steps: Array, places: Array) -> Verdicts:
    """Each row's first label."""
    at = np.flatnonzero(steps["kind"] == LEARN)
    return Verdicts(places[at], steps["label"][at], steps["time"][at], at + 1)


def on_expiry(steps: Array, rows: Rows, alive_from: int, life_ms: int) -> Verdicts:
    """The last label of each row that expired during these steps. Those rows must be in memory."""
    places, states = rows.places(np.arange(rows.first, alive_from)), rows.states.items
    kinds = states["kind"][places]
    places = places[(kinds == LEARN) | (kinds == ASSUME) | (kinds == CORRECT) | (kinds == CONFIRM)]
    times = states["admitted"][places] + life_ms
    # A correction bears the time of the score that it amends.
    clock = np.maximum.accumulate(steps["time"])
    return Verdicts(places, states["label"][places], times, np.searchsorted(clock, times, "right"))
