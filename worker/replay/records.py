"""From timed rows to the records of the two input topics. `backtest`, `feed` and `demo` all get theirs here."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from learners.compiled import Array
from schemas.config import RECORD_KEY, WHOLE_RECORD, Config, Input
from schemas.errors import PrequentError
from schemas.events import Faults
from schemas.registry.writing import input_encoder
from worker.engine.blobs import Blobs
from worker.engine.classes import class_name
from worker.engine.decoding import id_texts
from worker.engine.murmur import partitions_of
from worker.replay.timeline import TimedRows, Timeline
from worker.tables.float_rows import FloatRows
from worker.tables.rows import BLOCK_ROWS


class Sent(NamedTuple):
    """Records of one input in time order, as columns. `positions` are those of their rows."""

    keys: Array
    values: Array
    positions: Array
    times: Array
    partitions: Array

    def where(self, chosen: Array) -> "Sent":
        return Sent(*(column[chosen] for column in self))


class Slice(NamedTuple):
    """A stretch of the stream: no later record merges before any of these."""

    rows: TimedRows | None
    events: Sent
    labels: Sent


def slices(
    timeline: Timeline, config: Config, partitions: int, most_rows: int, finely: bool = False
) -> Iterator[Slice]:
    nothing = waiting = Sent(*(np.empty(0, kind) for kind in (object, object, int, int, int)))
    encode_event = input_encoder(config, config.features, _all(timeline, config, _event_records))
    encode_label = input_encoder(config, config.labels, _all(timeline, config, _label_records))
    for rows in timeline.blocks(most_rows, finely):
        keys = _keys(rows)
        values = _objects(list(map(encode_event, _event_records(rows, config))))
        events = Sent(_objects(keys.to_pylist()), values, rows.positions, rows.times, partitions_of(keys, partitions))
        waiting = Sent(*map(np.concatenate, zip(waiting, _labels(rows, events, config, encode_label), strict=True)))
        waiting = waiting.where(np.argsort(waiting.times, kind="stable"))
        due = waiting.times < rows.times[-1]
        yield Slice(rows, events, waiting.where(due))
        waiting = waiting.where(~due)
    yield Slice(None, nothing, waiting)


def _keys(rows: TimedRows) -> Blobs:
    faults: Faults = {}
    keys = id_texts(rows.ids, faults)
    for at, fault in faults.items():
        raise PrequentError(
            f"Row {rows.positions[at] + 1} of the data: {fault.detail}. Choose another column with --id."
        )
    return keys


def _labels(rows: TimedRows, events: Sent, config: Config, encode: Callable[[Any], bytes]) -> Sent:
    mapping, arrives = config.labels, rows.label_times >= 0
    if mapping.constant is not None:
        wanted = class_name(mapping.constant)
        arrives &= [label is not None and class_name(label) == wanted for label in rows.labels]
    values = _objects(list(map(encode, _label_records(rows, config))))
    return events._replace(values=values, times=rows.label_times).where(arrives)


def _all(timeline: Timeline, config: Config, records: Callable[[TimedRows, Config], Sequence[Any]]) -> Iterator[Any]:
    """Reads nothing unless a format needs a schema made for it."""
    for rows in timeline.blocks(BLOCK_ROWS):
        yield from records(rows, config)


def _event_records(rows: TimedRows, config: Config) -> Sequence[Any]:
    return _records(config.features, rows.ids, config.features.values, rows.features)


def _label_records(rows: TimedRows, config: Config) -> Sequence[Any]:
    return _records(config.labels, rows.ids, config.labels.value_path, rows.labels)


def _records(mapping: Input, ids: list[Any], path: str | None, payloads: Sequence[Any]) -> Sequence[Any]:
    """Records with the id and the payload where the mapping looks for them."""
    fields: dict[str, Sequence[Any]] = {id_path: ids for id_path in mapping.id_paths if id_path != RECORD_KEY}
    prefix = "" if path == WHOLE_RECORD else f"{path}."
    if inside := [id_path for id_path in fields if id_path.startswith(prefix)]:
        payloads = msgspec.to_builtins(list(payloads))
        for id_path in inside:
            for payload, value in zip(payloads, fields.pop(id_path), strict=True):
                _put(payload, id_path.removeprefix(prefix).split("."), value)
    elif isinstance(payloads, FloatRows) and mapping.format == "msgpack":
        payloads = payloads.packed()
    return payloads if path == WHOLE_RECORD else _nest(fields | ({path: payloads} if path else {}), len(ids))


def _put(record: dict[str, Any], names: list[str], value: object) -> None:
    for name in names[:-1]:
        if not isinstance(record.get(name), dict):
            record[name] = {}
        record = record[name]
    record[names[-1]] = value


def _nest(fields: dict[str, Sequence[Any]], count: int) -> Sequence[Any]:
    """An object for each row, from columns named by dotted paths."""
    columns: dict[str, Sequence[Any]] = {}
    for name in dict.fromkeys(path.split(".")[0] for path in fields):
        inner = {
            path.removeprefix(f"{name}."): column for path, column in fields.items() if path.startswith(f"{name}.")
        }
        columns[name] = _nest(inner, count) if inner else fields[name]
    renamed = {f"field{number}": name for number, name in enumerate(columns)}
    record = msgspec.defstruct("Record", list(renamed), rename=renamed, gc=False)
    return list(map(record, *columns.values())) if columns else [record()] * count


def _objects(items: list[bytes]) -> Array:
    return np.fromiter(items, object, len(items))
