"""Two predictors that use no features: the last known label, and the majority class or the mean.

Like a model, they guess when the event arrives and know only the labels learned by then.
"""

import math
from typing import NamedTuple

import numpy as np

from learners.arrays import Saved, load, save
from learners.compiled import Array, kernel
from learners.metrics.sums import DIGITS, add, rounded
from learners.steps import ASSUME, CORRECT, LEARN, MAX_CLASSES, PREDICT, RETRACT

_KNOWN = np.dtype([("count", "<i8"), ("last_row", "<i8"), ("last", "<f8"), ("usual", "<f8")])


class _State(NamedTuple):
    known: Array
    class_counts: Array
    label_sum: Array


def baseline_names(task: str) -> tuple[str, str]:
    return "last_label", "mean" if task == "regression" else "majority"


class Baselines:
    def __init__(self, task: str) -> None:
        classes = {"binary": 2, "multiclass": MAX_CLASSES, "regression": 0}[task]
        self.names = baseline_names(task)
        known = np.array([(0, -1, math.nan, math.nan)], _KNOWN)
        self._state = _State(known, np.zeros(classes, np.int64), np.zeros(DIGITS, np.int64))

    def run(self, steps: Array) -> Array:
        """Both guesses for each PREDICT among the steps."""
        guesses = np.empty((np.count_nonzero(steps["kind"] == PREDICT), len(self.names)))
        _run(self._state, steps, guesses)
        return guesses

    def save(self) -> Saved:
        return save(self._state)

    def load(self, saved: Saved) -> None:
        self._state = load(self._state, saved)


@kernel
def _run(state: _State, steps: Array, guesses: Array) -> None:
    known, counts, written = state.known[0], state.class_counts, 0
    for step in steps:
        kind, label = step["kind"], step["label"]
        if kind == PREDICT:
            guesses[written, 0], guesses[written, 1] = known["last"], known["usual"]
            written += 1
        elif kind == RETRACT:
            known["count"] -= 1
            if len(counts):
                counts[int(label)] -= 1
            else:
                add(state.label_sum, -label)
        elif kind in (LEARN, ASSUME, CORRECT):
            if kind != CORRECT or step["row"] == known["last_row"]:
                known["last_row"], known["last"] = step["row"], label
            known["count"] += 1
            if len(counts) == 0:
                add(state.label_sum, label)
                known["usual"] = rounded(state.label_sum) / known["count"]
                continue
            counts[int(label)] += 1
            leader = int(label if math.isnan(known["usual"]) else known["usual"])
            for rival in range(len(counts)) if kind == CORRECT else range(int(label), int(label) + 1):
                if counts[rival] > counts[leader] or (counts[rival] == counts[leader] and rival < leader):
                    leader = rival
            known["usual"] = leader
