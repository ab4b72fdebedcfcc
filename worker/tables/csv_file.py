"""Reads CSV: gives each column of text its values."""

import io
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from schemas.errors import PrequentError
from worker.tables.cells import Notation, each_distinct, id_value, text_value
from worker.tables.csv_batches import text_batches
from worker.tables.csv_header import Header, find_header
from worker.tables.csv_margins import Totals, has_units, with_last
from worker.tables.layout import Layout, resolve
from worker.tables.rows import Column, Rows, zip_rows
from worker.tables.times import NUMBER_FORMATS

_HEAD_CHARACTERS = 1 << 16


def read_csv(open_stream: Callable[[], Any], layout: Layout) -> Iterator[Rows]:
    return _read_ahead(_rows(open_stream, layout))


def _read_ahead(blocks: Iterator[Rows]) -> Iterator[Rows]:
    """Arrow's own threads would parse ahead too, but they cannot number a ragged row."""

    def advance() -> Rows | None:
        # Arrow prints a traceback, besides raising, when a ragged row is not UTF-8.
        hook, sys.unraisablehook = sys.unraisablehook, lambda _: None
        try:
            return next(blocks, None)
        finally:
            sys.unraisablehook = hook

    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(advance)
        while (rows := ahead.result()) is not None:
            ahead = pool.submit(advance)
            yield rows


def _rows(open_stream: Callable[[], Any], layout: Layout) -> Iterator[Rows]:
    with io.TextIOWrapper(open_stream(), encoding="utf-8", newline="") as text:
        header = find_header(text.readlines(_HEAD_CHARACTERS), layout)
    columns = resolve(layout, [name for name in header.names if name])
    label, totals = columns.roles["label"], Totals()
    numeric = ("label", "time", "label-time") if layout.date_format in NUMBER_FORMATS else ("label",)
    notation = _notation(header, {*columns.features, *map(columns.roles.get, numeric)}, layout)

    def role_values(role: str, column: Column) -> list[Any]:
        if role == "id":
            return each_distinct(column, id_value)
        return list(notation.values(column)) if role in numeric else each_distinct(column, text_value)

    for cells, last in with_last(_cells(open_stream(), header, header.names.index(label))):
        values = {name: notation.values(cells[name]) for name in columns.features}
        values[label] = notation.labels(cells[label])
        count = len(values[label]) - totals.ends_in_totals(cells, values, last)
        if count < len(values[label]):
            cells = {name: column._replace(values=column.values[:count]) for name, column in cells.items()}
            values = {name: each[:count] for name, each in values.items()}
        roles = {
            role: cells[name]._replace(values=values[label] if role == "label" else role_values(role, cells[name]))
            for role, name in columns.roles.items()
        }
        if count:
            yield Rows(zip_rows(columns.features, [values[name] for name in columns.features], count), roles)


def _cells(stream: Any, header: Header, label: int) -> Iterator[dict[str, Column]]:
    """Blocks of named columns of text, without a row of units."""
    for at, (batch, positions) in enumerate(text_batches(stream, header)):
        skip = int(at == 0 and has_units(header.sample, label, positions[0]))
        cells = {}
        for index, name in enumerate(header.names):
            column = Column(name or f"#{index + 1}", batch.column(index)[skip:], "row", positions[skip:])
            if name:
                cells[name] = column
            elif index > 0:  # An unnamed first column is the row number that pandas and R write.
                each_distinct(column, _refuse_value)
        yield cells


def _notation(header: Header, used: set[str | None], layout: Layout) -> Notation:
    if layout.decimal is None:
        cells = (cell for row in header.sample for name, cell in zip(header.names, row, strict=False) if name in used)
        return Notation.of(cells, header.separator)
    if layout.decimal not in (".", ","):
        raise PrequentError(f"--decimal must be '.' or ',', not {layout.decimal!r}.")
    return Notation(layout.decimal, "given")


def _refuse_value(cell: str) -> None:
    if cell.strip():
        raise ValueError("is in a column with no name. Name the column in the header.")
