"""The records of the rekeyed topic. Each carries many input records, with their stream time.

A bundle is a header and then, unless it only tells the time, a record batch in Arrow's IPC format.
"""

import struct
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from learners.compiled import Array
from schemas.errors import PrequentError
from worker.engine.blobs import POOL, Blobs, joined
from worker.engine.merge import LABELS, SIDES, Records

VERSION = 1

_HEADER = struct.Struct("<4sH?xqq")
"""A mark, the version, whether time has an origin, the time, and that origin. It keeps what follows aligned."""
_MARK = b"PRQB"
_SCHEMA = pa.schema(
    {
        "sides": pa.uint8(),
        **dict(zip(Records._fields, [pa.large_binary()] * 2 + [pa.int64()] * 2 + [pa.int32()], strict=True)),
    }
)


class Bundle(NamedTuple):
    now_ms: int
    origin_ms: int | None
    sides: Array
    """In merged order."""
    records: Records
    """The events, and then the labels. Their timestamps are stream times."""

    @property
    def times(self) -> Array:
        """In merged order, in which they never fall."""
        return np.sort(self.records.timestamps, kind="stable")

    def between(self, start: int, stop: int) -> tuple[Records, Records]:
        """The events and the labels of a stretch of the merged order."""
        before, until, labels = (int(np.count_nonzero(self.sides[:end])) for end in (start, stop, None))
        events = len(self.sides) - labels
        return self.records.between(start - before, stop - until), self.records.between(events + before, events + until)


def encode_bundle(bundle: Bundle) -> bytes:
    header = _HEADER.pack(_MARK, VERSION, bundle.origin_ms is not None, bundle.now_ms, bundle.origin_ms or 0)
    if not len(bundle.sides):
        return header
    return b"".join([header, pa.record_batch([bundle.sides, *bundle.records], _SCHEMA).serialize(POOL)])


def open_bundle(value: Any) -> Bundle:
    """From an item of a column of blobs, whose memory it shares."""
    try:
        mark, version, started, now_ms, origin_ms = _HEADER.unpack_from(data := value.as_buffer())
        if (mark, version) == (_MARK, VERSION):
            batch = pa.ipc.read_record_batch(data[_HEADER.size :], _SCHEMA) if len(data) > _HEADER.size else _NO_BATCH
            bundle = Bundle(now_ms, origin_ms if started else None, *_columns(batch))
            if bundle.sides.max(initial=0) <= LABELS:
                return bundle
    except (TypeError, ValueError, EOFError, OSError, struct.error, pa.ArrowException):
        pass
    raise PrequentError(
        "The rekeyed topic holds a record that this release cannot read. Upgrade, or find what else writes there."
    )


def bundled_values(bundles: Blobs) -> tuple[Blobs, ...]:
    """The events and the labels that these bundles carry."""
    parts = [bundle.between(0, len(bundle.sides)) for bundle in map(open_bundle, bundles)]
    return tuple(joined([part[side].values for part in parts]) for side in SIDES)


def _columns(batch: Any) -> tuple[Array, Records]:
    batch.validate(full=True)
    sides, keys, values, *numbers = batch.columns
    return sides.to_numpy(), Records(keys, values, *(column.to_numpy() for column in numbers))


_NO_BATCH = pa.RecordBatch.from_pylist([], _SCHEMA)
NO_RECORDS = Bundle(0, None, *_columns(_NO_BATCH))
