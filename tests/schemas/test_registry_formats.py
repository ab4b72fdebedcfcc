import json
import random
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal
from io import BytesIO

import msgpack
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from google.protobuf import descriptor_pb2, struct_pb2, timestamp_pb2, wrappers_pb2
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.config import Config, Features, Predictions
from schemas.errors import PrequentError
from schemas.outputs import Prediction
from schemas.registry.catalog import catalog_of
from schemas.registry.codec import codec_of, prefix_of
from schemas.registry.shapes import Shape
from schemas.registry.writing import input_encoder, prediction_encoder, prediction_prefix
from tests.program import PATIENCE_S
from tests.registry import FORMATS, avro_record, flat_schema, proto_classes, proto_field
from worker.engine.blobs import blobs
from worker.engine.decoding import EventDecoder

every_format = pytest.mark.parametrize("wire", FORMATS)
MOMENT, MOMENT_US = datetime(2026, 5, 1, 0, 0, 1, 250_000, UTC), 1_777_593_601_250_000


def decode(registry, wire, *records):
    """Each record as a dict, or its dead letter's reason."""
    assert catalog_of(wire, registry.settings).wait_for(records, PATIENCE_S)
    decoder = EventDecoder(Features(format=wire, id="@key", values="."), registry.settings)
    events = decoder(blobs([b"key"] * len(records)), blobs(records))
    return [
        events.faults[at].reason if at in events.faults else next(msgpack.Unpacker(BytesIO(events.data[start:])))
        for at, start in enumerate(events.features)
    ]


def exactly(value):
    """Tells 0 from 0.0 and from false."""
    return json.dumps(value, sort_keys=True, default=repr)


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name} | more


@every_format
def test_old_and_new_schemas_mix_and_zeros_are_values(registry, wire):
    fields = {"count": int, "amount": float, "flag": bool, "text": str}
    old = registry.serializer(wire, "t", flat_schema(wire, "Event", fields))
    new = registry.serializer(wire, "t", flat_schema(wire, "Event", fields | {"added": int}))
    zeros, full = {"count": 0, "amount": 0.0, "flag": False, "text": ""}, {"amount": 1.5, "flag": True, "text": "é"}
    rows = [zeros, full | {"count": 2**62 + 1, "added": -3}, full | {"count": 1}, zeros | {"added": 0}]
    records = [(new if "added" in row else old)(row) for row in rows] * 50
    registry.requests.clear()
    assert exactly(decode(registry, wire, *records)) == exactly(rows * 50)
    assert len(registry.requests) == 2


def test_avro_types_become_numbers_and_text(registry):
    some_id = uuid.UUID(int=7)
    cases = {
        "millis": (logical("long", "timestamp-millis"), MOMENT, MOMENT_US),
        "micros": (["null", logical("long", "timestamp-micros")], MOMENT, MOMENT_US),
        "nanos": (logical("long", "timestamp-nanos"), MOMENT_US * 1000 + 9, MOMENT_US),
        "local": (logical("long", "local-timestamp-millis"), MOMENT.replace(tzinfo=None), MOMENT_US),
        "never": (logical("long", "timestamp-millis"), 2**63 - 1, (2**63 - 1) * 1e3),
        "day": (logical("int", "date"), date(1970, 1, 11), 10),
        "clock": (logical("int", "time-millis"), time(0, 0, 2), 2_000_000),
        "price": (logical("bytes", "decimal", precision=9, scale=2), Decimal("-12.34"), -12.34),
        "serial": (logical("fixed", "decimal", name="D", size=8, precision=18), Decimal(10**17 + 1), 10**17 + 1),
        "uuid": (logical("string", "uuid"), some_id, str(some_id)),
        "packed_uuid": (logical("fixed", "uuid", name="U", size=16), some_id.bytes, str(some_id)),
        "raw": ("bytes", b"\xff", b"\xff"),
        "colour": ({"type": "enum", "name": "Colour", "symbols": ["RED", "BLUE"]}, "BLUE", "BLUE"),
        "either": (["null", "string", avro_record("Inner", x="int")], {"x": 1}, {"x": 1}),
        "absent": (["null", "double"], None, None),
        "tags": ({"type": "array", "items": "string"}, ["a"], ["a"]),
        "counts": ({"type": "map", "values": "long"}, {"a": 1}, {"a": 1}),
    }
    schema, written, wanted = ({name: case[at] for name, case in cases.items()} for at in range(3))
    record = registry.serializer("avro", "t", avro_record("All", **schema))(written)
    assert exactly(decode(registry, "avro", record)) == exactly([wanted])


def test_avro_references_may_share_one_and_make_a_union(registry):
    def register(schema, *references):
        name = schema["name"]
        registry.client.register_schema(name, Schema(json.dumps(schema), "AVRO", list(references)))
        return SchemaReference(name, name, 1)

    money = register(avro_record("shop.Money", amount=logical("bytes", "decimal", precision=5, scale=1)))
    kinds = [register(avro_record(f"shop.{name}", **{name: "shop.Money"}), money) for name in ("Sale", "Refund")]
    write = registry.serializer("avro", "t", ["shop.Sale", "shop.Refund"], kinds)
    records = [write({name: {"amount": Decimal("1.5")}}) for name in ("Sale", "Refund")]
    assert decode(registry, "avro", *records) == [{"Sale": {"amount": 1.5}}, {"Refund": {"amount": 1.5}}]


def test_avro_records_that_claim_endless_depth_or_length_are_dead_letters(registry):
    chain = registry.serializer("avro", "a", avro_record("Link", next=["null", "Link"]))({"next": {"next": None}})
    nulls = registry.serializer("avro", "b", avro_record("Nulls", a={"type": "array", "items": "null"}))({"a": []})
    records = [chain, chain[:5] + b"\2" * 700_000 + b"\0", nulls[:5] + b"\xfe" * 8 + b"\1\0"]
    assert decode(registry, "avro", *records) == [{"next": {"next": None}}, "undecodable", "undecodable"]


def test_protobuf_types_references_and_nested_messages(registry):
    size = proto_field("size", 1, "int32")
    shop = f'name: "shop.proto" package: "p" syntax: "proto3" message_type {{ name: "Shop" {size} }}'
    many = "label: LABEL_REPEATED"
    fields = [
        ("at", ".google.protobuf.Timestamp"),
        ("wrapped", ".google.protobuf.Int64Value"),
        ("loose", ".google.protobuf.Struct"),
        ("price", ".confluent.type.Decimal"),
        ("shop", ".p.Shop"),
        ("colour", ".p.Colour"),
        ("colours", ".p.Colour", many),
        ("counts", ".p.Outer.Event.CountsEntry", many),
        ("big", "uint64"),
        ("raw", "bytes"),
        ("left", "int32", "oneof_index: 0"),
        ("maybe", "bool", "oneof_index: 1 proto3_optional: true"),
        ("parent", ".p.Outer.Event"),
    ]
    modules = [timestamp_pb2, wrappers_pb2, struct_pb2, descriptor_pb2, meta_pb2, decimal_pb2]
    imports = [each.DESCRIPTOR.name for each in (*modules[:3], decimal_pb2)] + ["shop.proto"]
    event = f"""name: "event.proto" package: "p" syntax: "proto3" dependency: {imports}
        enum_type {{ name: "Colour" value {{ name: "RED" number: 0 }} value {{ name: "BLUE" number: 1 }} }}
        message_type {{ name: "Unused" }}
        message_type {{ name: "Outer" nested_type {{ name: "Other" }} nested_type {{
          name: "Event" {" ".join(proto_field(name, at, *rest) for at, (name, *rest) in enumerate(fields, 1))}
          oneof_decl {{ name: "side" }} oneof_decl {{ name: "_maybe" }}
          nested_type {{ name: "CountsEntry" options {{ map_entry: true }}
            {proto_field("key", 1, "int32")} {proto_field("value", 2, ".p.Shop")} }} }} }}"""
    write = registry.serializer("protobuf", "t", proto_classes(*modules, shop, event)("p.Outer.Event"))
    unset = {"colour": "RED", "colours": [], "counts": {}, "big": 0, "raw": b""}
    same = {"wrapped": 0, "loose": {"a": [1.5, None, {"b": False}]}, "big": 2**64 - 1, "left": 0, "maybe": False}
    written = {"at": "2026-05-01T00:00:01.25Z", "price": {"value": "+y4=", "scale": 2}, "shop": {}, "raw": "/w=="}
    written |= {"colour": 9, "colours": ["BLUE", "RED"], "counts": {"7": {"size": 2}}, "parent": {}}
    wanted = {"at": MOMENT_US, "price": -12.34, "shop": {"size": 0}, "raw": b"\xff", "colour": "9", "parent": unset}
    found = decode(registry, "protobuf", write({}), write(written | same))
    assert exactly(found) == exactly([unset, written | same | wanted])


@every_format
def test_broken_records_are_dead_letters_and_the_rest_go_on(registry, wire):
    row, other = {"text": "hello", "count": 300}, FORMATS[FORMATS.index(wire) - 1]
    good, foreign = (
        registry.serializer(each, each, flat_schema(each, "E", {"text": str, "count": int}))(row)
        for each in (wire, other)
    )
    broken = [good[:3], good[:5], good[:-1], good + b"\xff", b'{"plain": 1}', foreign]
    unknown = [prefix_of(number) + good[5:] for number in (77, 2**32 - 1)]
    found = decode(registry, wire, None, *broken, *unknown, good)
    assert found == ["empty", *["undecodable"] * len(broken), "unknown_schema", "unknown_schema", row]

    draw = random.Random(0)
    noise = [good[:5] + bytes(draw.choice([*good[5:], draw.randrange(256)]) for _ in good[5:]) for _ in range(3000)]
    assert {each for each in decode(registry, wire, *noise) if not isinstance(each, dict)} == {"undecodable"}


@every_format
def test_confluents_readers_get_each_kind_of_prediction(registry, wire):
    config = Config("binary", name="job", registry=registry.settings, predictions=Predictions(wire))
    prefix, encode = prediction_prefix(config).result(PATIENCE_S), prediction_encoder(config)
    read = registry.prediction_reader(wire, "job.predictions")
    for fields in (
        {"id": "a", "prediction": False, "score": 0.0},
        {"id": 0, "prediction": 0, "score": 1.0, "reasons": {"x": -0.5}},
        {"id": 2**62 + 1, "prediction": 0.0, "std": 0.0},
        {"id": ("a", 7), "prediction": "7", "learned": 2**40},
        {"id": 7.0},
        {"id": -3, "prediction": True, "model": "é" * 100, "reasons": {"x": 1.0, "": 0.0}},
    ):
        fields = {"model": "main", "learned": 0} | fields
        made = Prediction(**{"prediction": None, "score": None} | fields)
        assert exactly(read(prefix + encode(made))) == exactly(fields)
    assert str(read(prefix + encode(Prediction(2**64 - 1, None, None, "m", 0)))["id"]) == str(2**64 - 1)
    assert read(prefix + encode(Prediction(b"\xff", None, None, "m", 0)))["id"] in (b"\xff", "/w==")


def test_a_protobuf_field_that_cannot_be_named_is_refused(registry):
    config = Config("binary", registry=registry.settings)
    with pytest.raises(PrequentError, match="no field name like 'unit price'"):
        input_encoder(config, Features(topic="t", format="protobuf"), [{"unit price": 1}])


def without_nulls(value):
    if isinstance(value, dict):
        return {name: without_nulls(item) for name, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


_scalars = st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(-1e9, 1e9) | st.text(max_size=3)
_names = st.sampled_from(["a", "b", "a_b", "aB", "unit price"])
_values = st.recursive(
    _scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_names, inner), max_leaves=8
)


@every_format
@settings(max_examples=60)
@given(st.lists(st.fixed_dictionaries({"features": st.dictionaries(_names, _values)}), min_size=1, max_size=4))
def test_the_schema_made_for_any_rows_carries_them(wire, rows):
    shape, codec = Shape(), codec_of(wire)
    for row in rows:
        shape.add(row)
    schema, encode = codec.writer(shape)
    read = codec.reader(schema, {}).to_msgpack
    assert without_nulls([msgpack.unpackb(read(prefix_of(1) + encode(row))) for row in rows]) == without_nulls(rows)
