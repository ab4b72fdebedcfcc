"""The kernel that reads Avro gives what the library gives, or nothing."""

import json
import random
from io import BytesIO
from itertools import count

import fastavro
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.registry.avro import CODEC
from schemas.registry.avro_plan import MOST_STEPS
from schemas.registry.codec import prefix_of
from tests.registry import avro_record
from tests.worker.engine.transcoding.test_json import spelled
from worker.engine.blobs import blobs, from_rows
from worker.engine.transcoding.avro import from_avro

TEXT = st.text(max_size=40)
SCALARS = {
    "null": st.none(),
    "boolean": st.booleans(),
    "int": st.integers(-(2**31), 2**31 - 1),
    "long": st.integers(-(2**63), 2**63 - 1),
    "float": st.floats(width=32),
    "double": st.floats(),
    "string": TEXT,
    "bytes": st.binary(max_size=40),
}


def record_of(name, *types):
    return avro_record(name, **{f"f{at}": kind for at, kind in enumerate(types)})


def any_type(rng, names, depth, in_collection=False):
    """A schema with no collection inside another, and a strategy for its values."""
    kind = rng.choice(["scalar", "enum", "millis", *["record", "union"] * (depth > 0), *["array", "map"] * (depth > 0)])
    if kind == "record":
        types, values = zip(*(any_type(rng, names, depth - 1, in_collection) for _ in range(3)), strict=True)
        return record_of(next(names), *types), st.fixed_dictionaries({f"f{at}": x for at, x in enumerate(values)})
    if kind == "union":
        chosen = rng.sample(list(SCALARS), 3)
        return chosen, st.one_of([st.tuples(st.just(each), SCALARS[each]) for each in chosen])
    if kind in ("array", "map") and not in_collection:
        inner, values = any_type(rng, names, depth - 1, in_collection=True)
        if kind == "map":
            return {"type": "map", "values": inner}, st.dictionaries(TEXT, values, max_size=3)
        items = st.lists(st.fixed_dictionaries({"f0": values, "f1": st.booleans()}), max_size=3)
        return {"type": "array", "items": record_of(next(names), inner, "boolean")}, items
    if kind == "enum":
        return {"type": "enum", "name": next(names), "symbols": ["A", "B", "C"]}, st.sampled_from("ABC")
    if kind == "millis":
        return {"type": "long", "logicalType": "timestamp-millis"}, st.integers(-(2**45), 2**45)
    return (name := rng.choice(list(SCALARS))), SCALARS[name]


def written(schema, value):
    fastavro.schemaless_writer(stream := BytesIO(), schema, value)
    return prefix_of(1) + stream.getvalue()


def taken(schema, *records):
    """Which were not declined. Those must equal the library's."""
    reader = CODEC.reader(json.dumps(schema), {})
    padded = blobs([*records, bytes(1000)])  # Room for records that grow much.
    rows = from_rows(from_avro(padded, np.ones(len(padded), bool), reader.plan)).to_pylist()[:-1]
    for record, row in zip(records, rows, strict=True):
        assert not row or spelled(row) == spelled(reader.to_msgpack(record)), record
    return list(map(bool, rows))


@settings(max_examples=200)
@given(st.integers(), st.data())
def test_plain_records_are_taken_and_changed_ones_are_read_as_the_library_reads_them(seed, data):
    rng = random.Random(seed)
    schema, values = any_type(rng, map("T{}".format, count()), depth=3)
    schema, record = record_of("Root", schema), written(schema, data.draw(values))
    changed = []
    for at in (rng.randint(5, len(record)) for _ in range(30)):
        changed += [record[:at], record[:at] + rng.randbytes(rng.randrange(3)) + record[at + rng.randrange(2) :]]
    assert taken(schema, record, *changed)[0]


@pytest.mark.parametrize(
    ("schema", "body"),
    [
        ("long", b"\x82\x00"),
        ({"type": "map", "values": "int"}, b"\x04\x02a\x02\x02a\x04\x00"),
        ({"type": "array", "items": "int"}, b"\x01\x02\x02\x00"),
        ({"type": "array", "items": {"type": "array", "items": "int"}}, b"\x02\x00\x00"),
        ({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}, b"\x02\x07"),
        (record_of("Link", ["null", "Link"]), b"\x02\x00"),
    ],
)
def test_what_is_not_plain_is_left_to_the_library(schema, body):
    assert taken(schema, prefix_of(1) + body) == [False]
    assert CODEC.reader(json.dumps(schema), {}).to_msgpack(prefix_of(1) + body)


def test_types_that_double_each_other_give_a_short_plan():
    schema = record_of("T0", "int")
    for level in range(1, 17):
        schema = record_of(f"T{level}", schema, f"T{level - 1}")
    assert len(CODEC.reader(json.dumps(schema), {}).plan.steps) < MOST_STEPS + 100
