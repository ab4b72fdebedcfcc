"""The CSV file of `backtest --predictions`."""

import csv
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from worker.replay.backtest import Predicted

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class PredictionsFile:
    def __init__(self, file: TextIO) -> None:
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow(["id", "label", "prediction", "score"])

    def write(self, block: Predicted) -> None:
        predictions, scores = block.by_row()
        columns = map(_cells, (block.rows.ids, block.rows.labels, predictions))
        self._writer.writerows(zip(*columns, scores, strict=True))


def _cells(values: Sequence[Any]) -> Iterable[Any]:
    return values if {str, bool}.isdisjoint(map(type, values)) else map(_cell, values)


def _cell(value: object) -> object:
    """A spreadsheet would run text that begins like a formula, so it gets the apostrophe that marks text."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
