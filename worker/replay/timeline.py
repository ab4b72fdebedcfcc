"""When each row of a file happens, and when its label arrives."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from learners.compiled import Array
from schemas.durations import rows_or_duration
from schemas.errors import PrequentError
from worker.tables import Block

Source = Callable[[], Iterator[Block]]
"""Reads the table from its beginning."""


def resuming(source: Source) -> Source:
    """A reading that stops at its first block, as a look at the labels mostly does, is taken up by the next."""
    stopped: list[Iterator[Block]] = []

    def read() -> Iterator[Block]:
        rest = stopped.pop() if stopped else source()
        first = next(rest)
        try:
            yield first
        except GeneratorExit:
            stopped.append(chain([first], rest))
            raise
        del first
        yield from rest

    return read


class TimedRows(NamedTuple):
    positions: Array
    """In stream order, from 0."""
    ids: list[Any]
    features: Sequence[Any]
    labels: list[Any]
    times: Array
    """In milliseconds from the first row."""
    label_times: Array
    """Negative where the label never arrives."""


class Timeline:
    """Without a time column, row i happens at i ms. With one, the times of all rows are read first."""

    def __init__(self, source: Source, timed: bool, delay: str | None, shuffle: int | None = None) -> None:
        self._source, self._shuffle = source, shuffle
        delay_rows, delay_ms = rows_or_duration(delay or "0", "--delay")
        self.longest_wait_ms = delay_rows or delay_ms or 0
        self._order: Array | None = None
        self._schedule: tuple[Array, Array] | None = None
        if timed and shuffle is not None:
            raise PrequentError("--shuffle and --time exclude each other, since each gives an order. Keep one.")
        if not timed and delay_ms is not None:
            raise PrequentError("A --delay that is a duration needs --time COLUMN. Without it, give a number of rows.")
        if timed:
            self._read_times(delay_rows if delay else None, delay_ms or 0, delayed=delay is not None)

    def end_ms(self) -> int:
        """No event or label is later. Without a time column, this reads the table to count its rows."""
        if self._schedule:
            return int(max(times.max(initial=0) for times in self._schedule))
        return sum(len(block.labels) for block in self._source()) + self.longest_wait_ms

    def blocks(self, most_rows: int, finely: bool = False) -> Iterator[TimedRows]:
        """`finely` keeps each block within a fiftieth of the rows before it, which is enough to draw a curve."""
        done = 0
        for ids, features, labels in self._columns():
            part = slice(0, 0)
            while part.stop < len(ids):
                part = slice(part.stop, part.stop + (min(most_rows, done // 50 + 1) if finely else most_rows))
                positions = np.arange(done, done := done + len(ids[part]))
                times, arrivals = positions, positions + self.longest_wait_ms
                if self._schedule:
                    times, arrivals = (each[positions] for each in self._schedule)
                if None in labels[part]:
                    arrivals = np.where([label is None for label in labels[part]], -1, arrivals)
                yield TimedRows(positions, ids[part], features[part], labels[part], times, arrivals)

    def _columns(self) -> Iterator[tuple[list[Any], Sequence[Any], list[Any]]]:
        """Ids, features and labels in stream order. Only a table that must be reordered is held in memory."""
        if self._order is None and self._shuffle is None:
            yield from self._file_columns()
            return
        ids, features, labels = ([*chain(*parts)] for parts in zip(([], [], []), *self._file_columns(), strict=True))
        order = np.random.default_rng(self._shuffle).permutation(len(ids)) if self._order is None else self._order
        yield [ids[at] for at in order], [features[at] for at in order], [labels[at] for at in order]

    def _file_columns(self) -> Iterator[tuple[list[Any], Sequence[Any], list[Any]]]:
        rows = 0
        for block in self._source():
            yield block.ids or list(range(rows, rows + len(block.labels))), block.features, block.labels
            rows += len(block.labels)

    def _read_times(self, delay_rows: int | None, delay_ms: int, delayed: bool) -> None:
        pairs = [(block.times_ms, block.label_times_ms) for block in self._source()]
        if not pairs:
            return
        times = np.concatenate([pair[0] for pair in pairs if pair[0] is not None])
        order, first = np.argsort(times, kind="stable"), times.min()
        self._order = order if (np.diff(times) < 0).any() else None
        times = times[order] - first
        if own := [pair[1] for pair in pairs if pair[1] is not None]:
            if delayed:
                raise PrequentError("--delay and --label-time exclude each other. Keep one.")
            # A label that is older than its event counts only once the event is predicted.
            arrivals = np.nan_to_num(np.maximum(np.concatenate(own)[order] - first, times), nan=-1).astype(np.int64)
        elif delay_rows is None:
            arrivals = times + delay_ms
        else:
            # To come just after one row and before the next, a label needs rows that are at least 1 ms apart.
            positions = np.arange(len(times))
            times = np.maximum.accumulate(times - positions) + positions
            later = positions + delay_rows
            arrivals = times[np.minimum(later, positions[-1])] + np.maximum(later - positions[-1], 0)
        self._schedule, self.longest_wait_ms = (times, arrivals), max(int((arrivals - times).max()), 0)
