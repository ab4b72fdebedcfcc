"""Reads JSON Lines."""

import io
import json
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from schemas.errors import PrequentError
from worker.tables.layout import Layout, fold, named_roles, resolve
from worker.tables.rows import BLOCK_BYTES, BLOCK_ROWS, Column, Rows, plain

_SAMPLE_LINES = 1000


def read_jsonl(open_stream: Callable[[], Any], layout: Layout) -> Iterator[Rows]:
    columns = resolve(layout, _names(open_stream(), layout))
    taken = list(dict.fromkeys([*columns.roles.values(), *columns.ignored]))
    for positions, records in _batches(open_stream()):
        values = {name: [_pop(record, name) for record in records] for name in taken}
        yield Rows(
            records, {role: Column(name, values[name], "line", positions) for role, name in columns.roles.items()}
        )


def _names(stream: Any, layout: Layout) -> list[str]:
    """Any line may leave a field out, so the search goes on until the layout's names have all been seen."""
    unseen = {fold(name) for name in (*named_roles(layout).values(), *layout.ignore)}
    names: dict[str, None] = {}
    for position, _, record in _records(stream):
        for name in _paths(record):
            if name not in names:
                names[name] = None
                unseen.discard(fold(name))
        if position >= _SAMPLE_LINES and not unseen:
            break
    return list(names)


def _paths(record: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in record.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from _paths(value, f"{prefix}{key}.")


def _pop(record: dict[str, Any], path: str) -> Any:
    if path in record or "." not in path:
        return record.pop(path, None)
    for key, value in record.items():
        if isinstance(value, dict) and path.startswith(f"{key}."):
            return _pop(value, path[len(key) + 1 :])
    return None


def _batches(stream: Any) -> Iterator[tuple[list[int], list[Any]]]:
    positions, records, size = [], [], 0
    for position, length, record in _records(stream):
        positions.append(position)
        records.append(record)
        size += length
        if len(records) == BLOCK_ROWS or size > 2 * BLOCK_BYTES:
            yield positions, records
            positions, records, size = [], [], 0
    if records:
        yield positions, records


def _records(stream: Any) -> Iterator[tuple[int, int, dict[str, Any]]]:
    with io.TextIOWrapper(stream, encoding="utf-8-sig") as lines:
        for position, line in enumerate(lines, 1):
            if line.isspace():
                continue
            try:
                record = _decode(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise PrequentError(
                    f"line {position} is not a JSON object: {line.strip()[:80]!r}. "
                    "JSON Lines has one whole object on each line."
                )
            yield position, len(line), record


def _decode(line: str) -> Any:
    try:
        record = msgspec.json.decode(line)
        msgspec.msgpack.encode(record)  # The quickest way to find an integer beyond 64 bits.
    except (msgspec.DecodeError, OverflowError):
        record = plain(json.loads(line))  # Unlike msgspec, it accepts NaN and Infinity.
        msgspec.msgpack.encode(record)  # It also accepts half a surrogate pair, which nothing can encode.
    return record
