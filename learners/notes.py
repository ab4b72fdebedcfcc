"""The numbers that a learner leaves with a row when it predicts, and gets back with the row's label."""

from typing import NamedTuple

import numpy as np

from learners.arrays import Ragged, ragged
from learners.compiled import Array, inner
from learners.steps import PREDICT


class Pages(NamedTuple):
    stored: Ragged
    """The notes of earlier runs, by row."""
    first_new: int
    lengths: Array
    """How many notes each row from `first_new` on has been given in this run."""
    table: Array


class Notebook:
    """One run's notes. Whoever keeps the rows keeps what was `written`, and hands it to later runs as `stored`."""

    def __init__(self, steps: Array, stored: Ragged | None = None) -> None:
        self._rows = steps["row"][steps["kind"] == PREDICT]
        first, last = (int(self._rows.min()), int(self._rows.max())) if len(self._rows) else (0, -1)
        stored = stored or ragged(np.zeros(0, np.int64), np.empty(0))
        self._pages = Pages(stored, first, np.zeros(last + 1 - first, np.int64), np.empty((last + 1 - first, 0)))

    def pages(self, width: int) -> Pages:
        """With room for `width` notes a row."""
        old = self._pages.table
        if width > old.shape[1]:
            self._pages = self._pages._replace(table=np.zeros((len(old), width)))
            self._pages.table[:, : old.shape[1]] = old
        return self._pages

    def written(self) -> tuple[Array, Array]:
        """How many notes each predicted row got, and all of them end to end, in the order of the rows."""
        _, first, lengths, table = self._pages
        return lengths[self._rows - first], table[np.arange(table.shape[1]) < lengths[:, None]]


@inner
def count_new(pages: Pages, row: int) -> int:
    """How many notes the row has been given in this run."""
    return int(pages.lengths[row - pages.first_new]) if 0 <= row - pages.first_new < len(pages.lengths) else 0


@inner
def stored_span(pages: Pages, index: int) -> slice:
    """Empty for a row beyond the stored ones."""
    bounds = pages.stored.bounds
    last = len(bounds) - 1
    return slice(bounds[min(index, last)] - bounds[0], bounds[min(index + 1, last)] - bounds[0])
