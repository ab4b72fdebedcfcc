"""Columns that only tell the time: timestamps, counters and serial numbers.

Every new event lies beyond the values that such a column has had. A tree reads that as "like the latest examples",
but a line or a network carries the last chance trend onward, and the further the later the labels are.

A column is a clock while it keeps setting records and never comes back to its mean. Labels need not come in order.
"""

from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner, outlined
from learners.contract import Example

_RECORDS = 12


class _Work(NamedTuple):
    columns: Array
    values: Array
    raw: Array


class Clocks(NamedTuple):
    highest: Array
    records: Array
    """How many each column has set since it was last below its mean."""
    work: _Work


def allocate_clocks(numbers: int) -> Clocks:
    work = _Work(np.zeros(numbers, np.int64), np.zeros(numbers), np.zeros(numbers))
    return Clocks(np.full(numbers, -np.inf), np.zeros(numbers, np.int64), work)


@inner
def watch(clocks: Clocks, example: Example) -> None:
    for at, column in enumerate(example.columns):
        value = example.raw[at]
        records = clocks.records[column] + (value > clocks.highest[column])
        clocks.records[column] = records * (value >= example.scales[column]["mean"])
        clocks.highest[column] = max(clocks.highest[column], value)


@outlined
def timeless(clocks: Clocks, example: Example) -> Example:
    """The example with its clocks missing."""
    work, kept = clocks.work, 0
    for at, column in enumerate(example.columns):
        if clocks.records[column] < _RECORDS:
            work.columns[kept], work.values[kept], work.raw[kept] = column, example.values[at], example.raw[at]
            kept += 1
    return Example(
        work.columns[:kept],
        work.values[:kept],
        work.raw[:kept],
        example.scales,
        example.rows_seen,
        example.text_columns,
        example.tokens,
        example.number_places,
        example.text_places,
        example.notes,
        example.label_mean,
        example.label_deviation,
        example.assumed,
        example.retracted,
        example.retracted_weight,
        example.named,
        example.complete and kept == len(example.columns),
    )
