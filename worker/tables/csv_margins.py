"""Tells the rows that people put around a table's data: units below the header, and totals or a note at the end."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from schemas.errors import PrequentError
from worker.tables.cells import is_number, text_value
from worker.tables.rows import Column

FEW_ROWS = 5
"""Fewer than this show no pattern, and may add up by chance."""

_SUMMARY = re.compile(r"((grand|sub)[ -]?)?(totals?|sum|average|mean):?", re.IGNORECASE)


def has_units(sample: list[list[str]], label: int, row: int) -> bool:
    """Whether the first of these rows has only words where the others have only numbers, and a label unlike theirs."""
    if len(sample) <= FEW_ROWS or any(map(is_number, sample[0])):
        return False
    columns = list(zip(*(cells for cells in sample if len(cells) == len(sample[0])), strict=True))
    if label >= len(columns) or (text_value(columns[label][0]) and columns[label][0] in columns[label][1:]):
        return False
    # The last row may be one of totals.
    units = [first for first, *rest in columns if text_value(first) and _are_numbers(rest[:-1])]
    if len(units) == 1:
        raise PrequentError(f"row {row} has {units[0]!r:.80} above a column of numbers. If it gives units, delete it.")
    return bool(units)


def _are_numbers(cells: list[str]) -> bool:
    return any(map(text_value, cells)) and all(map(is_number, filter(text_value, cells)))


def with_last(blocks: Iterator[dict[str, Column]]) -> Iterator[tuple[dict[str, Column], bool]]:
    """Each with whether it is the last."""
    held = next(blocks, None)
    while held:
        following = next(blocks, None)
        yield held, following is None
        held = following


class Totals:
    """Adds up the columns, to recognise a last row that does the same."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = {}

    def ends_in_totals(self, cells: dict[str, Column], values: dict[str, Sequence[Any]], last: bool) -> bool:
        """Takes every block. A row's name and its sums must both say so: one of them alone is an error."""
        earlier_blocks = bool(self._sums)
        for name, column in values.items():
            self._sums[name] = self._sums.get(name, 0) + _sum(column[:-1] if last else column)
        if not last:
            return False
        row = {name: text for name, column in cells.items() if (text := text_value(column.values[-1].as_py()))}
        new = {name for name in row if _ends_in_new_text(cells[name].values)}
        words = [name for name, text in row.items() if not is_number(text)]
        if len(words) > 1 or not new.issuperset(words):
            return False
        numbers = [name for name in row if name in values and name not in words]
        # A spreadsheet adds up before it rounds.
        sums = [name for name in numbers if math.isclose(_sum(values[name][-1:]), self._sums[name], rel_tol=1e-4)]
        named = bool(row and _SUMMARY.fullmatch(next(iter(row.values()))))
        if named and any(self._sums[name] for name in sums):
            return True
        adds_up = sums == numbers and not new.isdisjoint(sums)
        note = len(cells) > 2 and list(row) == words == list(cells)[:1]
        positions = next(iter(cells.values())).positions
        if (named or adds_up or note) and (earlier_blocks or len(positions) > FEW_ROWS):
            raise PrequentError(
                f"row {positions[-1]} looks like totals or a note, not data: {', '.join(row.values())[:80]!r}. "
                "Delete it, and any subtotals."
            )
        return False


def _ends_in_new_text(texts: Any) -> bool:
    return bool(texts.index(texts[-1]).as_py() == len(texts) - 1)


def _sum(values: Sequence[Any]) -> float:
    try:
        return float(np.sum(values) if isinstance(values, memoryview) else sum(filter(None, values)))
    except TypeError:
        return math.nan
