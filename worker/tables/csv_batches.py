"""Splits the body of a CSV file into cells of text."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from schemas.errors import PrequentError
from worker.tables.csv_header import Header
from worker.tables.rows import BLOCK_BYTES, BLOCK_ROWS


def text_batches(stream: Any, header: Header) -> Iterator[tuple[Any, Any]]:
    """Batches of text cells and their row numbers, without empty rows and repeats of the header."""
    for batch, positions in _parse(stream, header):
        # Arrow ends an open quote at the end of the file, so in the last column it would swallow rows unnoticed.
        last = batch.column(-1)[-1].as_py()
        if "\n" in last and last.rstrip().rpartition("\n")[2].count(header.separator) == len(header.names) - 1:
            raise PrequentError(f"row {positions[-1]} opens a quote that takes in the rows after it. Close it.")
        filler = np.ones(len(batch), bool)
        for name, cells in zip(header.names, batch.columns, strict=True):
            trimmed = pc.utf8_trim(cells, " \t\xa0\ufeff\x1a")
            filler &= pc.is_in(trimmed, pa.array(["", name])).to_numpy(zero_copy_only=False)
            if not filler.any():
                break
        else:
            batch, positions = batch.filter(~filler), positions[~filler]
        for start in range(0, len(batch), BLOCK_ROWS):
            yield batch.slice(start, BLOCK_ROWS), positions[start : start + BLOCK_ROWS]


def _parse(stream: Any, header: Header) -> Iterator[tuple[Any, Any]]:
    skipped: list[int] = []
    ragged: list[str] = []

    def on_ragged(row: Any) -> str:
        if not row.text.replace(header.separator, "").strip(" \t\x1a"):
            skipped.append(header.row + row.number)
            return "skip"
        ragged.append(
            f"row {header.row + row.number} has {row.actual_columns} cells where the header has "
            f"{row.expected_columns}: {row.text[:80]!r}. Mend the row, quote cells that hold "
            f"{header.separator!r}, or check --separator."
        )
        return "error"

    stream.read(header.end_bytes)
    keys = [str(index) for index in range(len(header.names))]
    first = header.row + 1
    try:
        for batch in pa.csv.open_csv(
            stream,
            pa.csv.ReadOptions(column_names=keys, block_size=BLOCK_BYTES, use_threads=False),
            pa.csv.ParseOptions(
                delimiter=header.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        ):
            if len(batch):
                positions = np.arange(first, first + len(batch) + len(skipped))
                positions = positions[~np.isin(positions, skipped)][: len(batch)]
                first = positions[-1] + 1
                skipped[:] = [row for row in skipped if row >= first]
                yield batch, positions
    except pa.ArrowInvalid as error:
        if ragged:
            raise PrequentError(ragged[0]) from None
        if "invalid UTF8" in str(error) or "columns, got" in str(error):
            raise UnicodeError from None
        if "straddl" in str(error):
            problem = f"a quote is never closed, or a row is over {BLOCK_BYTES >> 20} MiB long"
            raise PrequentError(f"at or after row {first}, {problem}.") from None
        if "Empty CSV" not in str(error):
            raise
