"""Figures over time, in bounded memory, whatever the order in which the partitions are read."""

from collections.abc import Iterable

import numpy as np

from learners.compiled import Array
from learners.metrics.baselines import baseline_names
from schemas.outputs import Report, Scores

SLOTS = 240
SPAN_MS = 24 * 3_600_000
TIME, PREDICTED, LABELLED, PENDING, LAG, ROWS, SCORE = range(7)
"""A sample's columns. From SCORE on come the sums behind the main measure: the model's, then each baseline's."""

Key = tuple[int, str]
"""A partition and a model."""


class History:
    """Keeps each key's last sample in each slot of time. The slots double in width as the span grows."""

    def __init__(self, interval_ms: int) -> None:
        self._width_ms = min(max(interval_ms, 500), SPAN_MS // SLOTS)
        self._samples: dict[Key, dict[int, tuple[float, ...]]] = {}
        self._first_ms, self._last_ms, self._whole_from_ms = 2**62, 0, 0

    def add(self, key: Key, report: Report, time_ms: int) -> None:
        self._first_ms, self._last_ms = min(self._first_ms, time_ms), max(self._last_ms, time_ms)
        while self._last_ms - self._first_ms > SLOTS * self._width_ms and SLOTS * self._width_ms < SPAN_MS:
            self._width_ms *= 2
            for each, samples in self._samples.items():
                self._samples[each] = {int(sample[TIME]) // self._width_ms: sample for sample in samples.values()}
        scores = report.rolling, *(report.baselines[name].rolling for name in baseline_names(report.task))
        counts = report.predicted, report.labelled, report.pending, report.lag, report.rolling.count
        samples = self._samples.setdefault(key, {})
        samples[time_ms // self._width_ms] = time_ms, *counts, *map(_main_sum, scores)
        if len(samples) > SLOTS + 2:
            del samples[min(samples)]

    def forget(self, key: Key) -> None:
        del self._samples[key]

    def note_gap(self, until_ms: int) -> None:
        """Sums before this time would lack a partition, so none are given."""
        self._whole_from_ms = max(self._whole_from_ms, until_ms)

    def times(self, now_ms: int) -> Array:
        start_ms = min(max(self._first_ms, self._whole_from_ms, now_ms - SPAN_MS), now_ms)
        steps = min(max((now_ms - start_ms) // self._width_ms, SLOTS // 4), SLOTS)
        return np.linspace(start_ms, now_ms, steps + 1).round().astype(np.int64)

    def levels(self, keys: Iterable[Key], times: Array) -> Array:
        """At each time, the sum of the keys' latest samples."""
        total = np.zeros((len(times), SCORE + 3))
        for table in map(self._table, keys):
            latest = np.searchsorted(table[:, TIME], times, side="right") - 1
            total[latest >= 0] += table[latest[latest >= 0]]
        return total

    def rates(self, keys: Iterable[Key], column: int, ends: Array, span_ms: float) -> Array:
        """How fast a counter rose, per second, in the span before each end."""
        total = np.zeros(len(ends))
        for table in map(self._table, keys):
            before, after = (np.interp(at, table[:, TIME], table[:, column]) for at in (ends - span_ms, ends))
            known_ms = np.clip(ends - table[0, TIME], 1, span_ms)
            total += np.maximum(after - before, 0) * 1000 / known_ms
        return total

    def _table(self, key: Key) -> Array:
        return np.array(sorted(self._samples[key].values()), float)


def _main_sum(scores: Scores) -> float:
    """Divided by the rows, it is the accuracy or the mean absolute error."""
    if scores.absolute_error_sum is not None:
        return scores.absolute_error_sum
    return sum(row.correct for row in scores.classes)
