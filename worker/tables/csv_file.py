"""Reads CSV: gives each column of text its values."""

import io
from collections.abc import Callable, Iterator
from typing import Any

from schemas.errors import PrequentError
from worker.tables.cells import Notation, each_distinct, id_value, text_value
from worker.tables.csv_batches import text_batches
from worker.tables.csv_header import Header, find_header
from worker.tables.layout import Layout, resolve
from worker.tables.rows import Column, Rows, zip_rows

_HEAD_CHARACTERS = 1 << 16


def read_csv(open_stream: Callable[[], Any], layout: Layout) -> Iterator[Rows]:
    with io.TextIOWrapper(open_stream(), encoding="utf-8", newline="") as text:
        header = find_header(text.readlines(_HEAD_CHARACTERS), layout)
    columns = resolve(layout, [name for name in header.names if name])
    notation = _notation(header, {*columns.features, columns.roles["label"]}, layout)

    def role_values(role: str, column: Column) -> list[Any]:
        if role == "label":
            return notation.labels(column)
        if role == "id":
            return each_distinct(column, id_value)
        return each_distinct(column, text_value) if layout.date_format else notation.values(column)

    for batch, positions in text_batches(open_stream(), header):
        cells = {}
        for index, name in enumerate(header.names):
            cells[name] = column = Column(name or f"#{index + 1}", batch.column(index), "row", positions)
            if not name and index > 0:  # An unnamed first column is the row number that pandas and R write.
                each_distinct(column, _refuse_value)
        features = [notation.values(cells[name]) for name in columns.features]
        roles = {
            role: cells[name]._replace(values=role_values(role, cells[name])) for role, name in columns.roles.items()
        }
        yield Rows(zip_rows(columns.features, features, len(batch)), roles)


def _notation(header: Header, used: set[str], layout: Layout) -> Notation:
    if layout.decimal is None:
        cells = (cell for row in header.sample for name, cell in zip(header.names, row, strict=False) if name in used)
        return Notation.of(cells, header.separator)
    if layout.decimal not in (".", ","):
        raise PrequentError(f"--decimal must be '.' or ',', not {layout.decimal!r}.")
    return Notation(layout.decimal, "given")


def _refuse_value(cell: str) -> None:
    if cell.strip():
        raise ValueError("is in a column with no name. Name the column in the header.")
