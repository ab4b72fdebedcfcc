"""Reads a Parquet file, or a folder of them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet

from schemas.errors import PrequentError
from worker.tables.layout import Layout, resolve
from worker.tables.rows import BLOCK_ROWS, Column, Rows, plain, zip_rows

_BLOCK_CELLS = 500_000


def read_parquet(path: Path, layout: Layout) -> Iterator[Rows]:
    parts = pa.dataset.dataset(path, format="parquet", partitioning="hive" if path.is_dir() else None)
    if not parts.files:
        raise PrequentError("the folder holds no Parquet files.")
    fragments = sorted(parts.get_fragments(), key=lambda part: _natural_order(part.path))
    names = _names(fragments, parts.schema)
    columns = resolve(layout, names)
    used = {*columns.features, *columns.roles.values()}
    for part in fragments:
        constants = pa.dataset.get_partition_keys(part.partition_expression)
        unit = f"{Path(part.path).relative_to(path)}, row" if path.is_dir() else "row"
        first = 1
        with pa.parquet.ParquetFile(part.path, pre_buffer=False, buffer_size=1 << 16) as file:
            stored = [name for name in file.schema_arrow.names if name in used]
            for batch in file.iter_batches(min(BLOCK_ROWS, _BLOCK_CELLS // len(used) + 1), columns=stored):
                count = len(batch)
                values = {
                    name: _values(batch.column(name)) if name in stored else [constants.get(name)] * count
                    for name in used
                }
                positions = range(first, first + count)
                first += count
                yield Rows(
                    zip_rows(columns.features, [values[name] for name in columns.features], count),
                    {role: Column(name, list(values[name]), unit, positions) for role, name in columns.roles.items()},
                )


def _natural_order(path: str) -> list[Any]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"([0-9]+)", path))]


def _names(fragments: list[Any], first_schema: Any) -> list[str]:
    """The columns of all parts, less the row numbers that pandas stores."""
    names: list[str] = []
    for schema in (*(part.physical_schema for part in fragments), first_schema):
        known = set(names)
        names += [name for name in schema.names if name not in known and not name.startswith("__index_level_")]
    return names


def _values(array: Any) -> Sequence[Any]:
    if pa.types.is_floating(array.type):
        array = array.cast(pa.float64())
        if not array.null_count and np.isfinite(numbers := array.to_numpy()).all():
            return memoryview(numbers)
        array = pc.if_else(pc.is_finite(array), array, None)
    values: list[Any] = array.cast(_in_microseconds(array.type), safe=False).to_pylist()
    if array.type in (pa.float64(), pa.string(), pa.bool_()) or pa.types.is_integer(array.type):
        return values
    return [plain(value) for value in values]


def _in_microseconds(kind: Any) -> Any:
    """Python's dates and times cannot hold nanoseconds."""
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_time64(kind):
        return pa.time64("us")
    if pa.types.is_duration(kind):
        return pa.duration("us")
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_in_microseconds(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _in_microseconds(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_in_microseconds(kind.value_type))
    return kind
