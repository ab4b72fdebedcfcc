"""From records of any format to msgpack whose fields can be found."""

import numpy as np

from learners.arrays import Ragged
from schemas.config import Input
from schemas.errors import BadRecordError
from schemas.events import MAX_KEY_BYTES, MAX_VALUE_BYTES, Faults, convert_each
from schemas.formats import FORMATS
from schemas.registry import avro_plan, protobuf_plan
from schemas.registry.catalog import catalog_of
from schemas.registry.codec import PREFIX_BYTES
from schemas.settings import Table
from worker.engine.blobs import Blobs, as_rows, begin_with, blobs, from_rows, sizes_of
from worker.engine.fields import Fields
from worker.engine.transcoding.avro import from_avro
from worker.engine.transcoding.json import from_json
from worker.engine.transcoding.protobuf import from_protobuf

_EMPTY = BadRecordError("empty", "the record has no value")


def oversized(keys: Blobs, values: Blobs) -> Faults:
    faults: Faults = {}
    for what, column, limit in (("key", keys, MAX_KEY_BYTES), ("value", values, MAX_VALUE_BYTES)):
        if (too_large := sizes_of(column) > limit).any():
            fault = BadRecordError("too_large", f"the {what} has over {limit:,} bytes")
            faults |= dict.fromkeys(np.flatnonzero(too_large).tolist(), fault)
    return faults


class Opener:
    def __init__(self, mapping: Input, registry: Table | None) -> None:
        self._format, self._catalog = mapping.format, catalog_of(mapping.format, registry or {})
        self._to_msgpack = self._catalog.to_msgpack if self._catalog else FORMATS[mapping.format].to_msgpack
        self._complaint = f"the record is not {'an' if mapping.format == 'avro' else 'a'} {mapping.format} object"

    def __call__(self, keys: Blobs, values: Blobs, faults: Faults) -> Fields:
        faults |= dict.fromkeys(np.flatnonzero(sizes_of(values) == 0).tolist(), _EMPTY) | oversized(keys, values)
        return Fields(self._as_msgpack(values, faults), faults, BadRecordError("undecodable", self._complaint))

    def _as_msgpack(self, values: Blobs, faults: Faults) -> Ragged:
        if not self._to_msgpack:
            return as_rows(values)
        rows = self._in_kernel(values)
        declined = np.flatnonzero(rows.bounds[1:] == rows.bounds[:-1]).tolist()
        if not (left := [at for at in declined if at not in faults] if faults else declined):
            return rows
        records, found = values.to_pylist(), Faults()
        converted = convert_each(self._to_msgpack, map(records.__getitem__, left), b"", found)
        for at, fault in found.items():
            faults[left[at]] = BadRecordError(fault.reason, f"{self._complaint}: {fault.detail}")
        if len(left) == len(records):
            return as_rows(blobs(converted))
        records = from_rows(rows).to_pylist()
        for at, record in zip(left, converted, strict=True):
            records[at] = record
        return as_rows(blobs(records))

    def _in_kernel(self, values: Blobs) -> Ragged:
        """An empty row for each record that only the format's library can convert."""
        if not self._catalog:
            return from_json(values, np.ones(len(values), np.bool_), 0)
        # Where schemas mix, the latest record's is likely to be the commonest.
        prefix = (values[-1].as_py() or b"")[:PREFIX_BYTES] if len(values) else b""
        reader = self._catalog.reader_of(prefix)
        chosen = begin_with(values, prefix) if reader else np.zeros(len(values), np.bool_)
        if self._format == "avro":
            return from_avro(values, chosen, reader.plan if reader else avro_plan.NO_PLAN)
        if self._format == "protobuf":
            return from_protobuf(values, chosen, reader.plan if reader else protobuf_plan.NO_PLAN)
        return from_json(values, chosen, PREFIX_BYTES)
