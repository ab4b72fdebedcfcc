"""msgpack for a whole column at once, with no Python object for each record."""

from collections.abc import Sequence
from typing import Any

import msgpack
import numpy as np
import pyarrow as pa

from learners.arrays import Ragged
from learners.compiled import Array, kernel
from schemas.formats import pack
from worker.engine import packed
from worker.engine.blobs import Blobs, from_rows, side_by_side
from worker.tables.float_rows import FloatRows


def pack_each(values: Sequence[Any] | Blobs) -> Blobs:
    """Blobs are taken to be packed already."""
    if isinstance(values, pa.Array):
        return values
    if isinstance(values, FloatRows):
        rows = values.packed()
        return from_rows(Ragged(np.arange(len(rows) + 1) * rows.shape[1], rows.ravel()))
    data, bounds = np.frombuffer(pack(values), np.uint8), np.empty(len(values) + 1, np.int64)
    _find_items(data, bounds)
    return from_rows(Ragged(bounds, data))


def pack_objects(columns: dict[str, Sequence[Any] | Blobs], count: int) -> Blobs:
    """An object for each row, with these fields."""
    header = msgpack.Packer().pack_map_header(len(columns))
    fields = (piece for name, column in columns.items() for piece in (pack(name), pack_each(column)))
    return side_by_side([header, *fields], count)


@kernel
def _find_items(data: Array, bounds: Array) -> None:
    bounds[0] = packed.read(data, 0)[3]
    for item in range(len(bounds) - 1):
        bounds[item + 1] = packed.skip(data, bounds[item], 1)
