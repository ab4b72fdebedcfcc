"""Protobuf, by the plan of its file. Fields must be known and come in the order of their numbers."""

from typing import Any, NamedTuple

import numpy as np

from learners.arrays import Ragged, span
from learners.compiled import Array, inner, kernel, outlined
from schemas.registry.codec import PREFIX_BYTES
from schemas.registry.protobuf_plan import DELIMITED, EIGHT_BYTES, VARINT, Kind, Plan
from worker.engine.blobs import Blobs, as_rows
from worker.engine.memory import byte_at, copy_items, little_endian
from worker.engine.transcoding import writing
from worker.engine.transcoding.reading import float_bits, from_zigzag, is_utf8, varint
from worker.engine.transcoding.writing import DECLINED, HEADER_BYTES, MOST_KEYS, put, put_text, transcoded

_MOST_DEPTH, _MOST_GROWTH, _NO_HEADER = 32, 9, -1
_MOST_SECONDS = 2**43
_LEVEL = np.dtype([(name, "i8") for name in ("field", "end", "stop", "header", "size", "oneofs", "list", "items")])
"""An open message: its next field and where its fields end, where its bytes stop, and what it has written."""
_ENTRY = np.dtype([("key", "i8"), ("value", "i8"), ("stop", "i8")])


class _Work(NamedTuple):
    plan: Plan
    levels: Array
    entries: Array
    """Those of one map, in the order of their keys."""


def from_protobuf(values: Blobs, chosen: Array, plan: Plan) -> Ragged:
    records, work = as_rows(values), _Work(plan, np.empty(_MOST_DEPTH, _LEVEL), np.empty(MOST_KEYS, _ENTRY))
    return transcoded(records, lambda rows, _keys: _transcode_all(work, records, chosen, rows))


@kernel
def _transcode_all(work: _Work, records: Ragged, chosen: Array, rows: Ragged) -> None:
    for record in range(len(chosen)):
        start, data = rows.bounds[record], records.items[span(records, record)]
        size = _transcode(work, data, rows.items[start:]) if chosen[record] else DECLINED
        rows.bounds[record + 1] = start + max(size, 0)


@inner
def _transcode(work: _Work, data: Array, out: Array) -> int:
    """Each turn takes one value of the next field, passes over that field, or ends a message."""
    plan, (root, at) = work.plan, _root(data)
    if not 0 <= root < plan.roots or plan.fields[root]["kind"] != Kind.MESSAGE or len(out) < HEADER_BYTES:
        return DECLINED
    depth, written = 0, _open(work.levels[0], plan.fields[root], len(data), 0)
    while depth >= 0:
        level = work.levels[np.uint64(depth)]
        if not 0 <= at <= level["stop"] or written + plan.most_written + _MOST_GROWTH * (len(data) - at) > len(out):
            return DECLINED
        if level["field"] == level["end"]:
            if level["header"] != _NO_HEADER:
                put(out, level["header"], writing.MAP, 4, level["size"])
            depth, at = depth - 1, at if at == level["stop"] else DECLINED
            continue
        field, message = plan.fields[np.uint64(level["field"])], data[: level["stop"]]
        tag, after = varint(message, at)
        if tag >> 3 != field["number"]:
            written = _pass(plan, level, field, out, written)
            continue
        if level["oneofs"] & field["oneof_bit"]:
            return DECLINED
        written = _begin(plan, level, field, out, written)
        if tag & 7 != field["wire_type"]:
            is_packed = field["is_list"] and tag & 7 == DELIMITED
            at, written = _packed(plan, level, field, message, after, out, written) if is_packed else (DECLINED, 0)
        elif field["kind"] in (Kind.MESSAGE, Kind.WRAPPER):
            (at, stop), depth = _delimited(message, after), depth + 1
            if depth == _MOST_DEPTH:
                return DECLINED
            written = _open(work.levels[depth], field, stop, written)
        elif field["kind"] == Kind.MAP:
            at, written = _map(work, field, message, at, out, written)
        else:
            at, written = _value(plan, field, message, after, out, written)
    return DECLINED if at == DECLINED else written


@inner
def _root(data: Array) -> tuple[int, int]:
    """Which of the file's messages a record is, unless it is a nested one, and where it begins."""
    if byte_at(data, PREFIX_BYTES) == 0:
        return 0, PREFIX_BYTES + 1
    index, at = varint(data, PREFIX_BYTES + 1)
    return from_zigzag(index) if byte_at(data, PREFIX_BYTES) == 2 else DECLINED, at


@inner
def _open(level: np.void, field: np.void, stop: int, written: int) -> int:
    level["field"], level["end"], level["stop"] = field["first"], field["end"], stop
    level["size"], level["oneofs"], level["list"] = 0, 0, _NO_HEADER
    level["header"] = _NO_HEADER if field["kind"] == Kind.WRAPPER else written
    return written if field["kind"] == Kind.WRAPPER else written + HEADER_BYTES


@inner
def _pass(plan: Plan, level: np.void, field: np.void, out: Array, written: int) -> int:
    """No more of this field comes."""
    level["field"] += 1
    if level["list"] != _NO_HEADER:
        put(out, level["list"], writing.LIST, 4, level["items"])
        level["list"] = _NO_HEADER
    elif field["stop"] > field["default"]:
        level["size"] += 1
        return _literal(plan, field["name"], field["stop"], out, written)
    return written


@inner
def _begin(plan: Plan, level: np.void, field: np.void, out: Array, written: int) -> int:
    """A value of this field comes."""
    if level["list"] == _NO_HEADER:
        level["size"], level["oneofs"] = level["size"] + 1, level["oneofs"] | field["oneof_bit"]
        written = _literal(plan, field["name"], field["default"], out, written)
        if field["is_list"]:
            level["list"], level["items"], written = written, 0, written + HEADER_BYTES
    level["items"] += 1
    level["field"] += not field["is_list"]
    return written


@inner
def _literal(plan: Plan, start: int, stop: int, out: Array, written: int) -> int:
    copy_items(out[written:], plan.literals[start:stop])
    return written + stop - start


@inner
def _delimited(data: Array, at: int) -> tuple[int, int]:
    """Where the bytes after a length begin and stop."""
    size, start = varint(data, at)
    return (start, start + size) if 0 <= size <= len(data) - start else (DECLINED, 0)


@inner
def _value(plan: Plan, field: np.void, data: Array, at: int, out: Array, written: int) -> tuple[int, int]:
    """Return where it ends in `data` and in `out`. Doubles are the most of what a model reads."""
    if field["kind"] == Kind.DOUBLE:
        return at + 8, put(out, written, writing.FLOAT, 8, little_endian(data, at, 8))
    return _other_value(plan, field, data, at, out, written)


@outlined
def _other_value(plan: Plan, field: np.void, data: Array, at: int, out: Array, written: int) -> tuple[int, int]:
    kind, size = field["kind"], 8 if field["wire_type"] == EIGHT_BYTES else 4
    if field["wire_type"] == DELIMITED:
        start, stop = _delimited(data, at)
        if start != DECLINED and kind == Kind.TIME:
            return _time(data[:stop], start, out, written)
        if start == DECLINED or not (kind == Kind.BYTES or (kind == Kind.STRING and is_utf8(data[start:stop]))):
            return DECLINED, written
        return stop, put_text(out, written, writing.BINARY if kind == Kind.BYTES else writing.STRING, data[start:stop])
    bits: Any
    bits, at = varint(data, at) if field["wire_type"] == VARINT else (little_endian(data, at, size), at + size)
    if kind == Kind.FLOAT:
        return at, put(out, written, writing.FLOAT, 8, float_bits(bits))
    if kind == Kind.BOOL:
        return at, put(out, written, writing.TRUE if bits else writing.FALSE, 0, 0)
    if kind in (Kind.INT32, Kind.SFIXED32, Kind.ENUM):
        bits = np.int64(np.int32(bits))
    elif kind in (Kind.UINT32, Kind.SINT32):
        bits &= 0xFFFFFFFF
    if kind == Kind.ENUM:
        for value in plan.fields[field["first"] : field["end"]]:
            if value["number"] == bits and written + plan.most_written <= len(out) - _MOST_GROWTH * len(data):
                return at, _literal(plan, value["name"], value["stop"], out, written)
        return DECLINED, written
    tag = writing.UNSIGNED if kind in (Kind.UINT64, Kind.FIXED64) else writing.INTEGER
    return at, put(out, written, tag, 8, from_zigzag(bits) if kind in (Kind.SINT32, Kind.SINT64) else bits)


@inner
def _time(data: Array, at: int, out: Array, written: int) -> tuple[int, int]:
    """In microseconds."""
    seconds, at = varint(data, at + 1) if byte_at(data, at) == 1 << 3 else (0, at)
    nanos, at = varint(data, at + 1) if byte_at(data, at) == 2 << 3 else (0, at)
    if at != len(data) or not -_MOST_SECONDS < seconds < _MOST_SECONDS:
        return DECLINED, written
    return at, put(out, written, writing.INTEGER, 8, seconds * 1_000_000 + np.int64(np.int32(nanos)) // 1000)


@outlined
def _packed(
    plan: Plan, level: np.void, field: np.void, data: Array, at: int, out: Array, written: int
) -> tuple[int, int]:
    at, stop = _delimited(data, at)
    level["items"] -= 1
    while 0 <= at < stop:
        at, written = _value(plan, field, data, at, out, written)
        level["items"] += 1
    return at if at == stop else DECLINED, written


@outlined
def _map(work: _Work, field: np.void, data: Array, at: int, out: Array, written: int) -> tuple[int, int]:
    """All entries from `at` on. Each must have a key of its own and then a value."""
    value, count = work.plan.fields[field["first"] + 1], 0
    tag, after = varint(data, at)
    while tag == field["number"] << 3 | DELIMITED:
        start, at = _delimited(data, after)
        key, key_stop = _delimited(data[:at], max(start, 0) + 1)
        tags = byte_at(data[:at], max(start, 0)), byte_at(data[:at], key_stop)
        if key == DECLINED or tags != (1 << 3 | DELIMITED, 2 << 3 | value["wire_type"]) or count == MOST_KEYS:
            return DECLINED, written
        if not is_utf8(data[key:key_stop]) or not _insert(work.entries[: count + 1], data, key, key_stop, at):
            return DECLINED, written
        (tag, after), count = varint(data, at), count + 1
    written = put(out, written, writing.MAP, 4, count)
    for entry in work.entries[:count]:
        written = put_text(out, written, writing.STRING, data[entry["key"] : entry["value"]])
        stop, written = _value(work.plan, value, data, entry["value"] + 1, out, written)
        if stop != entry["stop"]:
            return DECLINED, written
    return at, written


@inner
def _insert(entries: Array, data: Array, key: int, value: int, stop: int) -> bool:
    """Among the others, which are sorted. False if one of them has this key."""
    low, high = 0, len(entries) - 1
    while low < high:
        middle = (low + high) // 2
        order = _compare(data[entries[middle]["key"] : entries[middle]["value"]], data[key:value])
        if order == 0:
            return False
        low, high = (middle + 1, high) if order < 0 else (low, middle)
    for place in range(len(entries) - 1, low, -1):
        entries[place] = entries[place - 1]
    entries[low]["key"], entries[low]["value"], entries[low]["stop"] = key, value, stop
    return True


@inner
def _compare(left: Array, right: Array) -> Any:
    for at in range(min(len(left), len(right))):
        if byte_at(left, at) != byte_at(right, at):
            return byte_at(left, at) - byte_at(right, at)
    return len(left) - len(right)
