"""The records of the rekeyed topic. Each carries many input records as Arrow columns, with their stream time."""

from typing import Any, NamedTuple, cast

import msgspec
import numpy as np
import pyarrow as pa

from learners.compiled import Array
from schemas.errors import PrequentError
from worker.engine.blobs import POOL, Blobs, joined_columns, picked
from worker.engine.merge import SIDES, Records

VERSION = 1

_SCHEMA = pa.schema(
    {
        "keys": pa.large_binary(),
        "values": pa.large_binary(),
        "sides": pa.uint8(),
        "times": pa.int64(),
        "partitions": pa.int32(),
        "offsets": pa.int64(),
    }
)


class Cargo(NamedTuple):
    """Input records in merged order, with where they came from."""

    keys: Blobs
    values: Blobs
    sides: Array
    times: Array
    partitions: Array
    offsets: Array

    def between(self, start: int, stop: int) -> "Cargo":
        return Cargo(*(column[start:stop] for column in self))

    def of_side(self, side: int) -> Records:
        at = np.flatnonzero(self.sides == side)
        keys, values = picked(self.keys, at), picked(self.values, at)
        return Records(keys, values, self.offsets[at], self.times[at], self.partitions[at].astype(np.int64))


class Bundle(NamedTuple):
    now_ms: int
    origin_ms: int | None
    cargo: Cargo


class _Envelope(msgspec.Struct):
    version: int
    now_ms: int
    origin_ms: int | None
    cargo: bytes = b""
    """A record batch in Arrow's IPC format, or nothing where only the time is told."""


def encode_bundle(bundle: Bundle) -> bytes:
    cargo = pa.record_batch(list(bundle.cargo), _SCHEMA).serialize(POOL) if len(bundle.cargo.keys) else b""
    return msgspec.msgpack.encode(_Envelope(VERSION, bundle.now_ms, bundle.origin_ms, cast(bytes, memoryview(cargo))))


def open_bundle(value: bytes | None) -> Bundle:
    try:
        envelope = _decode(value or b"")
        if envelope.version == VERSION:
            cargo = _cargo(pa.ipc.read_record_batch(envelope.cargo, _SCHEMA)) if envelope.cargo else NO_CARGO
            if cargo.sides.max(initial=0) < len(SIDES):
                return Bundle(envelope.now_ms, envelope.origin_ms, cargo)
    except (ValueError, RecursionError, EOFError, OSError, msgspec.DecodeError, pa.ArrowException):
        pass
    raise PrequentError(
        "The rekeyed topic holds a record that this release cannot read. Upgrade, or find what else writes there."
    )


def bundled_values(bundles: Blobs) -> tuple[Blobs, ...]:
    """The events and the labels that these bundles carry."""
    cargo = Cargo(*joined_columns([open_bundle(value).cargo for value in bundles.to_pylist()]))
    return tuple(cargo.of_side(side).values for side in SIDES)


def _cargo(batch: Any) -> Cargo:
    batch.validate(full=True)
    keys, values, *numbers = batch.columns
    return Cargo(keys, values, *(column.to_numpy() for column in numbers))


_decode = msgspec.msgpack.Decoder(_Envelope).decode
NO_CARGO = _cargo(pa.RecordBatch.from_pylist([], _SCHEMA))
