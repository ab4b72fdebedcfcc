"""The kernel that reads Protobuf gives what the library gives, or nothing."""

import base64
import random

import numpy as np
import pytest
from google.protobuf import duration_pb2, struct_pb2, timestamp_pb2, wrappers_pb2
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.registry.codec import prefix_of
from schemas.registry.protobuf import CODEC
from tests.registry import proto_classes, proto_field
from tests.worker.engine.transcoding.test_json import spelled
from worker.engine.blobs import blobs, from_rows
from worker.engine.transcoding.protobuf import from_protobuf

MODULES = [timestamp_pb2, duration_pb2, wrappers_pb2, struct_pb2]
TEXT = st.text(max_size=40)
SCALARS = {
    **dict.fromkeys(["int32", "sint32", "sfixed32"], st.integers(-(2**31), 2**31 - 1)),
    **dict.fromkeys(["int64", "sint64", "sfixed64"], st.integers(-(2**63), 2**63 - 1)),
    **dict.fromkeys(["uint32", "fixed32"], st.integers(0, 2**32 - 1)),
    **dict.fromkeys(["uint64", "fixed64"], st.integers(0, 2**64 - 1)),
    "bool": st.booleans(),
    "float": st.floats(width=32),
    "double": st.floats(),
    "string": TEXT,
    "bytes": st.binary(max_size=40),
    ".p.Colour": st.sampled_from([0, 1, -5]),
}
TIME = st.fixed_dictionaries({"seconds": st.integers(-(2**38), 2**38), "nanos": st.integers(-(10**9), 10**9)})
WELL_KNOWN = {
    ".google.protobuf.Timestamp": TIME,
    ".google.protobuf.Duration": TIME,
    ".google.protobuf.DoubleValue": st.fixed_dictionaries({"value": st.floats()}),
    ".google.protobuf.StringValue": st.fixed_dictionaries({"value": TEXT}),
}
DEFAULTS = {"double": "1.5", "int32": "-3", "string": "none", ".p.Colour": "BLUE"}
MANY = "label: LABEL_REPEATED"


def file_of(syntax, *messages):
    colours = " ".join(f'value {{ name: "{x}" number: {at} }}' for at, x in ((0, "RED"), (1, "BLUE"), (-5, "GREY")))
    return f"""name: "event.proto" package: "p" syntax: "{syntax}" enum_type {{ name: "Colour" {colours} }}
        dependency: {[each.DESCRIPTOR.name for each in MODULES]}
        {" ".join(f'message_type {{ name: "M{at}" {body} }}' for at, body in enumerate(messages))}"""


def map_of(owner, name, number, key, value):
    entry = f'name: "{name.title()}Entry" {proto_field("key", 1, key)} {proto_field("value", 2, value)}'
    field = proto_field(name, number, f".p.{owner}.{name.title()}Entry", MANY)
    return f"{field} nested_type {{ {entry} options {{ map_entry: true }} }}"


def any_message(rng, syntax, name, types):
    """Its fields, and a strategy for its values."""
    numbers, values = rng.sample([*range(1, 20), 300, 70_000], 8), {}
    body = [proto_field(f"c{at}", numbers.pop(), kind, "oneof_index: 0") for at, kind in enumerate(("bool", "int32"))]
    for at, number in enumerate(numbers):
        kind, shape = rng.choice(list(rng.choice([SCALARS, types]))), rng.choice(["one", "one", "list", "map"])
        values[f"f{at}"] = (SCALARS | types)[kind]
        if shape == "map" and kind in SCALARS:
            body.append(map_of(name, f"f{at}", number, "string", kind))
            values[f"f{at}"] = st.dictionaries(TEXT, SCALARS[kind], max_size=6)
        elif shape == "list":
            body.append(proto_field(f"f{at}", number, kind, MANY))
            values[f"f{at}"] = st.lists(values[f"f{at}"], max_size=3)
        else:
            default = f'default_value: "{DEFAULTS[kind]}"' if syntax == "proto2" and kind in DEFAULTS else ""
            body.append(proto_field(f"f{at}", number, kind, default))
    optional = values | {"c0": st.booleans(), "c1": st.integers(0, 1)}
    return " ".join([*body, 'oneof_decl { name: "choice" }']), st.fixed_dictionaries({}, optional=optional)


def taken(kind, *records):
    """Which were not declined. Those must equal the library's."""
    reader = CODEC.reader(base64.b64encode(kind.DESCRIPTOR.file.serialized_pb).decode(), {})
    padded = blobs([*records, bytes(2000)])  # Room for records that grow much.
    rows = from_rows(from_protobuf(padded, np.ones(len(padded), bool), reader.plan)).to_pylist()[:-1]
    for record, row in zip(records, rows, strict=True):
        assert not row or spelled(row) == spelled(reader.to_msgpack(record)), record
    return list(map(bool, rows))


@settings(max_examples=300)
@given(st.integers(), st.sampled_from(["proto2", "proto3"]), st.data())
def test_plain_records_are_taken_and_changed_ones_are_read_as_the_library_reads_them(seed, syntax, data):
    rng, types, bodies = random.Random(seed), WELL_KNOWN.copy(), []
    for at in range(rng.randint(1, 3)):
        body, types[f".p.M{at}"] = any_message(rng, syntax, f"M{at}", types)
        bodies.append(body)
    kind = proto_classes(*MODULES, file_of(syntax, *bodies))(f"p.M{at}")
    path = bytes([2, 2 * at]) if at else b"\0"
    record = prefix_of(1) + path + kind(**data.draw(types[f".p.M{at}"])).SerializeToString(deterministic=True)
    changed = [record + record[5 + len(path) :]]
    for at in (rng.randint(5, len(record)) for _ in range(60)):
        changed += [record[:at], record[:at] + rng.randbytes(rng.randrange(3)) + record[at + rng.randrange(2) :]]
    assert taken(kind, record, *changed)[0]


ONE, TWO = proto_field("a", 1, "int32"), proto_field("b", 2, "int32")
CHOICE = " ".join(proto_field(name, at, "bool", "oneof_index: 0") for at, name in enumerate("ab", 1))


@pytest.mark.parametrize(
    ("fields", "body"),
    [
        (ONE + TWO, b"\x10\x01\x08\x01"),
        (ONE, b"\x08\x01\x10\x01"),
        (ONE, b"\x08\x01\x08\x02"),
        (CHOICE + 'oneof_decl { name: "choice" }', b"\x08\x01\x10\x01"),
        (proto_field("a", 1, ".p.Colour"), b"\x08\x09"),
        (proto_field("a", 1, ".google.protobuf.Struct"), b"\x0a\x00"),
        (map_of("M0", "a", 1, "int32", "bool"), b"\x0a\x04\x08\x01\x10\x01"),
        (map_of("M0", "a", 1, "string", "bool"), b"\x0a\x05\x0a\x01k\x10\x01\x0a\x05\x0a\x01k\x10\x00"),
        (proto_field("a", 1, ".p.M0"), b"".join(bytes([10, 2 * left]) for left in range(40, -1, -1))),
    ],
)
def test_what_is_not_plain_is_left_to_the_library(fields, body):
    kind = proto_classes(*MODULES, file_of("proto3", fields))("p.M0")
    assert taken(kind, prefix_of(1) + b"\0", prefix_of(1) + b"\0" + body) == [True, False]
    assert kind.FromString(body).ByteSize()


def test_long_enum_names_in_a_list_stay_within_the_room():
    values = f'value {{ name: "{"A" * 5000}" number: 0 }}'
    fields = f'{proto_field("a", 1, ".p.M0.Long", MANY)} enum_type {{ name: "Long" {values} }}'
    kind = proto_classes(*MODULES, file_of("proto3", fields))("p.M0")
    records = [prefix_of(1) + b"\0" + kind(a=[0] * count).SerializeToString() for count in (1, 100)]
    assert taken(kind, *records) == [True, False]
