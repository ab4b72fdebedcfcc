"""When each column last came, which tells the features that have vanished or changed type."""

import numpy as np

from learners.arrays import Ragged, span
from learners.compiled import Array, kernel
from learners.steps import PREDICT
from worker.engine.columns import Columns

RECENT_EVENTS = 500
FORGOTTEN_EVENTS = 1_000_000
"""A change is no longer told after this many."""
MOST_NAMES = 20
_FEWEST_SIGHTINGS = _USUAL_GAPS = 20
_SIGHTINGS = np.dtype([("first", "<i8"), ("last", "<i8"), ("count", "<i8")])
"""Events are numbered from 1."""


class Presence:
    def __init__(self, events: int = 0, sightings: Array | None = None) -> None:
        self.events, self.sightings = events, np.zeros(0, _SIGHTINGS) if sightings is None else sightings

    def note(self, steps: Array, places: Array, features: Ragged, columns: int) -> None:
        if columns > len(self.sightings):
            self.sightings = np.concatenate([self.sightings, np.zeros(columns - len(self.sightings), _SIGHTINGS)])
        self.events = _note(self.sightings, self.events, steps, places, features)

    def changes(self, columns: Columns) -> tuple[list[str], list[str]]:
        """The names that have vanished, and those that have changed type; of many, the latest."""
        first, last, count = (self.sightings[field] for field in ("first", "last", "count"))
        absence, usual = self.events - last, count >= _FEWEST_SIGHTINGS
        patience = np.maximum(_USUAL_GAPS * (last - first) / np.maximum(count - 1, 1), RECENT_EVENTS)
        present = (count > 0) & (absence < patience)
        gone = usual & ~present & (absence < FORGOTTEN_EVENTS)
        newcomers = present & (first > RECENT_EVENTS) & (self.events - first < FORGOTTEN_EVENTS)
        if not (gone.any() or newcomers.any()):
            return [], []
        names = [columns.name(column) for column in range(len(first))]
        earliest = {name: column for column, name in reversed(list(enumerate(names)))}
        still_here = {names[column] for column in np.flatnonzero(present)}
        vanished: dict[str, int] = {}
        changed: dict[str, int] = {}
        for column in np.flatnonzero(gone):
            (changed if names[column] in still_here else vanished)[names[column]] = last[column]
        for column in np.flatnonzero(newcomers):
            before = earliest[names[column]]
            if usual[before] and first[column] - first[before] >= RECENT_EVENTS:
                changed[names[column]] = first[column]
        return _latest(vanished), _latest(changed)


def _latest(moments: dict[str, int]) -> list[str]:
    return sorted(sorted(moments, key=moments.__getitem__)[-MOST_NAMES:])


@kernel
def _note(sightings: Array, events: int, steps: Array, places: Array, features: Ragged) -> int:
    for at, step in enumerate(steps):
        if step["kind"] == PREDICT:
            events += 1
            for entry in features.items[span(features, places[at])]:
                column = sightings[entry["column"]]
                if column["count"] == 0:
                    column["first"] = events
                column["count"] += column["last"] != events
                column["last"] = events
    return events
