"""Picks a file's reader, and checks the labels, ids and times that it finds."""

import csv
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from schemas.errors import PrequentError
from worker.tables.csv_file import read_csv
from worker.tables.jsonl_file import read_jsonl
from worker.tables.layout import Layout
from worker.tables.quoted_numbers import settle_quoted_numbers
from worker.tables.rows import Column, Rows
from worker.tables.times import TimeReader


class Block(NamedTuple):
    """Consecutive rows. Each of `features` encodes with msgspec as a map of column name to value."""

    features: Sequence[Any]
    labels: list[Any]
    ids: list[Any] | None
    times_ms: NDArray[np.int64] | None
    label_times_ms: NDArray[np.float64] | None


def read_blocks(path: Path, layout: Layout) -> Iterator[Block]:
    """The rows of a CSV, JSON Lines or Parquet file, in order. No block is empty."""
    times = TimeReader(layout.date_format)
    empty, spellings = True, dict[str, str]()
    try:
        for features, roles in _read_rows(path, layout):
            empty = False
            yield Block(
                features,
                _labels(roles["label"], spellings),
                _ids(roles["id"]) if "id" in roles else None,
                _event_times(roles["time"], times) if "time" in roles else None,
                times.milliseconds(roles["label-time"]) if "label-time" in roles else None,
            )
        if empty:
            raise PrequentError("the file has no rows.")
    except PrequentError as error:
        raise PrequentError(f"{path}: {error}") from None
    except FileNotFoundError:
        raise PrequentError(f"{path}: there is no such file.") from None
    except UnicodeError:
        raise PrequentError(
            f"{path}: this is not UTF-8 text, or is damaged. Save it as CSV or JSON Lines in UTF-8."
        ) from None
    except (OSError, OverflowError, csv.Error, pa.ArrowException) as error:
        raise PrequentError(f"{path}: the file is damaged or cannot be read ({error}).") from None


def _read_rows(path: Path, layout: Layout) -> Iterator[Rows]:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise PrequentError("a pipe cannot be read. Save its contents to a file.")
    magic = b""
    if path.is_file() or not path.exists():
        with path.open("rb") as file:
            magic = file.read(4)
    if path.is_dir() or magic == b"PAR1":
        from worker.tables.parquet_file import read_parquet  # Slow to import.

        return settle_quoted_numbers(read_parquet(path, layout), layout.quoted)
    open_stream = partial(pa.input_stream, path, compression="gzip" if magic.startswith(b"\x1f\x8b") else None)
    with open_stream() as stream:
        start = stream.read(4096).removeprefix(b"\xef\xbb\xbf").lstrip()
    if not start:
        raise PrequentError("the file is empty.")
    is_json = start.startswith(b"{") or Path(path.name.lower().removesuffix(".gz")).suffix in (
        ".json",
        ".jsonl",
        ".ndjson",
    )
    if is_json:
        return settle_quoted_numbers(read_jsonl(open_stream, layout), layout.quoted)
    return read_csv(open_stream, layout)


def _labels(column: Column, spellings: dict[str, str]) -> list[Any]:
    """`spellings` has the first way in which the file wrote each word."""
    labels: list[Any] = column.values
    if set(map(type, labels)) <= {bool, int, float, type(None)}:
        return labels
    for index, label in enumerate(labels):
        if isinstance(label, dict | list):
            raise column.error(index, label, "is not a number, a boolean or text. Check --label.")
    # Single letters may well be classes in both cases.
    for word in (label for label in dict.fromkeys(labels) if isinstance(label, str) and len(label) > 1):
        if (first := spellings.setdefault(word.strip().casefold(), word)) != word:
            problem = f"and {first!r:.80} would be two classes. Spell each class in one way."
            raise column.error(labels.index(word), word, problem)
    return [None if label == "" else label for label in labels]


def _ids(column: Column) -> list[Any]:
    ids = [
        int(value) if type(value) is float and value % 1 == 0 and abs(value) < 2**53 else value
        for value in column.values
    ]
    for index, value in enumerate(ids):
        if type(value) not in (int, str) or value == "":
            cure = f"Give every row one, or number the rows with --ignore {column.name}."
            raise column.error(index, value, f"is not an id, which is text or a whole number. {cure}")
    return ids


def _event_times(column: Column, times: TimeReader) -> NDArray[np.int64]:
    milliseconds = times.milliseconds(column)
    if (missing := np.isnan(milliseconds)).any():
        raise column.error(int(missing.argmax()), None, "is not a time. Give every row one, or leave out --time.")
    return milliseconds.astype(np.int64)
