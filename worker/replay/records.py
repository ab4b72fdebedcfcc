"""From timed rows to the records of the two input topics. `backtest`, `feed` and `demo` all get theirs here."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from learners.compiled import Array
from schemas.config import RECORD_KEY, WHOLE_RECORD, Config, Features, Labels
from schemas.errors import PrequentError
from schemas.events import Faults
from schemas.registry.writing import input_encoder
from worker.engine.blobs import Blobs, blobs, joined_columns, picked_columns
from worker.engine.classes import class_name
from worker.engine.decoding import id_texts
from worker.engine.murmur import partitions_of
from worker.replay.packing import pack_each, pack_objects
from worker.replay.timeline import TimedRows, Timeline
from worker.tables.rows import BLOCK_ROWS

_Combine = Callable[[dict[str, Any], int], Any]
"""From named columns and their length to a column of objects."""


class Sent(NamedTuple):
    """Records of one input in time order, as columns. `positions` are those of their rows."""

    keys: Blobs
    values: Blobs
    positions: Array
    times: Array
    partitions: Array

    def where(self, chosen: Array) -> "Sent":
        return self if chosen.all() else self.at(np.flatnonzero(chosen))

    def at(self, places: Array) -> "Sent":
        return Sent(*picked_columns(self, places))


class Slice(NamedTuple):
    """A stretch of the stream: no later record merges before any of these."""

    rows: TimedRows | None
    events: Sent
    labels: Sent


def slices(
    timeline: Timeline, config: Config, partitions: int, most_rows: int, finely: bool = False
) -> Iterator[Slice]:
    nothing = waiting = Sent(blobs([]), blobs([]), *np.empty((3, 0), np.int64))
    encode_events, encode_labels = (_encoder(timeline, config, each) for each in (config.features, config.labels))
    for rows in timeline.blocks(most_rows, finely):
        keys = _keys(rows)
        events = Sent(keys, encode_events(rows), rows.positions, rows.times, partitions_of(keys, partitions))
        waiting = Sent(*joined_columns([waiting, _labels(rows, events, config.labels, encode_labels(rows))]))
        order = np.argsort(waiting.times, kind="stable")
        due, later = np.split(order, [np.count_nonzero(waiting.times < rows.times[-1])])
        yield Slice(rows, events, waiting.at(due))
        waiting = waiting.at(later)
    yield Slice(None, nothing, waiting)


def _keys(rows: TimedRows) -> Blobs:
    faults: Faults = {}
    keys = id_texts(rows.ids, faults)
    for at, fault in faults.items():
        raise PrequentError(
            f"Row {rows.positions[at] + 1} of the data: {fault.detail}. Choose another column with --id."
        )
    return keys


def _labels(rows: TimedRows, events: Sent, mapping: Labels, values: Blobs) -> Sent:
    arrives = rows.label_times >= 0
    if mapping.constant is not None:
        wanted = class_name(mapping.constant)
        arrives &= [label is not None and class_name(label) == wanted for label in rows.labels]
    return events._replace(values=values, times=rows.label_times).where(arrives)


def _encoder(timeline: Timeline, config: Config, mapping: Features | Labels) -> Callable[[TimedRows], Blobs]:
    if mapping.format == "msgpack":
        return lambda rows: pack_each(_records(rows, mapping, pack_objects))
    # These are not read unless the format needs a schema made for it.
    all_records = (each for rows in timeline.blocks(BLOCK_ROWS) for each in _records(rows, mapping, _structs))
    encode = input_encoder(config, mapping, all_records)
    return lambda rows: blobs(map(encode, _records(rows, mapping, _structs)))


def _records(rows: TimedRows, mapping: Features | Labels, combine: _Combine) -> Any:
    """Records with the id and the payload where the mapping looks for them."""
    path, payloads = (
        (mapping.values, rows.features) if isinstance(mapping, Features) else (mapping.value_path, rows.labels)
    )
    fields: dict[str, Sequence[Any]] = {id_path: rows.ids for id_path in mapping.id_paths if id_path != RECORD_KEY}
    prefix = "" if path == WHOLE_RECORD else f"{path}."
    if inside := [id_path for id_path in fields if id_path.startswith(prefix)]:
        payloads = msgspec.to_builtins(list(payloads))
        for id_path in inside:
            for payload, value in zip(payloads, fields.pop(id_path), strict=True):
                _put(payload, id_path.removeprefix(prefix).split("."), value)
    if path == WHOLE_RECORD:
        return payloads
    return _nest(fields | ({path: payloads} if path else {}), len(rows.ids), combine)


def _put(record: dict[str, Any], names: list[str], value: object) -> None:
    for name in names[:-1]:
        if not isinstance(record.get(name), dict):
            record[name] = {}
        record = record[name]
    record[names[-1]] = value


def _nest(fields: dict[str, Sequence[Any]], count: int, combine: _Combine) -> Any:
    """An object for each row, from columns named by dotted paths."""
    columns: dict[str, Sequence[Any]] = {}
    for name in dict.fromkeys(path.split(".")[0] for path in fields):
        inner = {
            path.removeprefix(f"{name}."): column for path, column in fields.items() if path.startswith(f"{name}.")
        }
        columns[name] = _nest(inner, count, combine) if inner else fields[name]
    return combine(columns, count)


def _structs(columns: dict[str, Any], count: int) -> list[Any]:
    renamed = {f"field{number}": name for number, name in enumerate(columns)}
    record = msgspec.defstruct("Record", list(renamed), rename=renamed, gc=False)
    return list(map(record, *columns.values())) if columns else [record()] * count
