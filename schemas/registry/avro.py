"""Avro."""

import json
import struct
import uuid
from collections.abc import Callable
from functools import partial
from io import BytesIO
from itertools import count
from typing import Any

import fastavro
from fastavro import _read_py
from fastavro.read import LOGICAL_READERS

from schemas.errors import BadRecordError
from schemas.formats import pack
from schemas.outputs import Prediction
from schemas.registry.avro_plan import plan_of
from schemas.registry.codec import BYTES, PREFIX_BYTES, Codec, Reader, Writer, decimal_number, varint, within_64_bits
from schemas.registry.shapes import Shape

_SCALARS = {bool: "boolean", int: "long", float: "double", str: "string"}
_ID_PART = ["string", "long", "double", "bytes"]
_PREDICTION = {
    "type": "record",
    "name": "prequent.Prediction",
    "fields": [
        {"name": "id", "type": [*_ID_PART, {"type": "array", "items": _ID_PART}]},
        {"name": "prediction", "type": ["null", *_SCALARS.values()], "default": None},
        {"name": "score", "type": ["null", "double"], "default": None},
        {"name": "model", "type": "string"},
        {"name": "learned", "type": "long"},
        {"name": "std", "type": ["null", "double"], "default": None},
        {"name": "reasons", "type": ["null", {"type": "map", "values": "double"}], "default": None},
    ],
}

# fastavro has one table for the whole process, so our readings go by logical types of our own.
_READINGS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "int-prequent-millis": lambda value, *_: value * 1000,
    "long-prequent-millis": lambda value, *_: value * 1000 if abs(value) < 2**53 else value * 1e3,
    "long-prequent-nanos": lambda value, *_: value // 1000,
    "bytes-prequent-decimal": lambda value, schema, _: decimal_number(value, schema.get("scale", 0)),
    "fixed-prequent-decimal": lambda value, schema, _: decimal_number(value, schema.get("scale", 0)),
    "fixed-prequent-uuid": lambda value, *_: str(uuid.UUID(bytes=value)) if len(value) == 16 else value,
}
LOGICAL_READERS.update(_READINGS)


def _reader(text: str, references: dict[str, str]) -> Reader:
    named: dict[str, Any] = {}
    for each in references.values():
        fastavro.parse_schema(json.loads(each, object_hook=_with_our_readings), named, _ignore_default_error=True)
    # A record of one field is written as that field is, and only a record keeps the named types when parsed.
    field = {"name": "value", "type": json.loads(text, object_hook=_with_our_readings)}
    schema: Any = fastavro.parse_schema(
        {"type": "record", "name": "_PrequentRoot", "fields": [field]}, named, _ignore_default_error=True
    )
    # The compiled reader has no limit on depth, so a deep enough record would end the process.
    read: Callable[..., Any] = (_read_py if _is_recursive(schema, named, ()) else fastavro).schemaless_reader

    def to_msgpack(record: bytes) -> bytes:
        stream = BytesIO(record)
        stream.seek(PREFIX_BYTES)
        try:
            value = read(stream, schema)["value"]
        except Exception as error:  # fastavro checks little, and fails in many ways.
            raise BadRecordError("undecodable", f"it does not fit its schema ({type(error).__name__})") from None
        if stream.tell() != len(record):
            raise BadRecordError("undecodable", "it is longer than its schema says")
        return pack(value)

    return Reader(to_msgpack, plan_of(schema["fields"][0]["type"], named))


def _with_our_readings(schema: dict[str, Any]) -> dict[str, Any]:
    """Other logical types are read as the number or text that they are written as."""
    logical = f"prequent-{str(schema.pop('logicalType', '')).rpartition('-')[2]}"
    return schema | {"logicalType": logical} if f"{schema.get('type')}-{logical}" in _READINGS else schema


def _is_recursive(schema: Any, named: dict[str, Any], within: tuple[str, ...]) -> bool:
    """Also refuses an array whose items take no bytes, since ten bytes could claim endless ones."""
    if isinstance(schema, str):
        return schema in within or (schema in named and _is_recursive(named[schema], named, within))
    if isinstance(schema, list):
        inner = schema
    elif "fields" in schema:
        inner, within = [field["type"] for field in schema["fields"]], (*within, schema["name"])
    else:
        inner = [schema[key] for key in ("items", "values") if key in schema]
        if "items" in schema and _takes_no_bytes(schema["items"], named):
            raise ValueError("it has an array of items that hold nothing")
    return sum(_is_recursive(each, named, within) for each in inner) > 0


def _takes_no_bytes(schema: Any, named: dict[str, Any]) -> bool:
    schema = named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
    if isinstance(schema, list):
        return False
    if "fields" in schema:
        return all(_takes_no_bytes(field["type"], named) for field in schema["fields"])
    return bool(schema["type"] == "null" or schema.get("size") == 0)


def _writer(root: Shape) -> Writer:
    numbers = count()

    def union(shape: Shape) -> list[Any]:
        options: list[Any] = ["null", *(name for kind, name in _SCALARS.items() if kind in shape.scalars)]
        if shape.items:
            options.append({"type": "array", "items": union(shape.items)})
        return options if shape.fields is None else [*options, of_object(shape)]

    def of_object(shape: Shape) -> dict[str, Any]:
        shapes = shape.fields or {}
        if shape.odd_names:
            values = Shape()
            for each in shapes.values():
                values.include(each)
            return {"type": "map", "values": union(values)}
        name = f"prequent.Record{next(numbers) or ''}"
        fields = [{"name": field, "type": union(each), "default": None} for field, each in shapes.items()]
        return {"type": "record", "name": name, "fields": fields}

    schema = of_object(root)
    return Writer(json.dumps(schema), partial(_encode, fastavro.parse_schema(schema)))


def _encode(schema: Any, value: Any) -> bytes:
    stream = BytesIO()
    fastavro.schemaless_writer(stream, schema, value)
    return stream.getvalue()


def _encode_prediction(made: Prediction) -> bytes:
    """Written out, since fastavro would take longer over it than the worker over all the rest of an event."""
    return b"".join(
        (
            _in_union(_ID_BRANCHES, made.id),
            _in_union(_LABEL_BRANCHES, made.prediction),
            b"\0" if made.score is None else _present_double(2, made.score),
            _text(made.model),
            _long(made.learned),
            b"\0" if made.std is None else _present_double(2, made.std),
            b"\0" if made.reasons is None else b"\2" + _block([_text(n) + _double(x) for n, x in made.reasons.items()]),
        )
    )


def _in_union(branches: dict[type, bytes], value: Any) -> bytes:
    value = value if type(value) is str else within_64_bits(value)
    return branches[type(value)] + _ENCODERS[type(value)](value)


def _long(number: int) -> bytes:
    return varint(number << 1 ^ number >> 63)


def _text(text: str | bytes) -> bytes:
    data = text.encode() if isinstance(text, str) else text
    return _long(len(data)) + data


def _block(items: list[bytes]) -> bytes:
    return _long(len(items)) + b"".join(items) + b"\0" * bool(items)


_double, _present_double = struct.Struct("<d").pack, struct.Struct("<Bd").pack
_ID_BRANCHES = {kind: _long(at) for at, kind in enumerate((str, int, float, bytes, list))}
_LABEL_BRANCHES = {kind: _long(at) for at, kind in enumerate((type(None), *_SCALARS))}
_ENCODERS: dict[type, Callable[[Any], bytes]] = {
    type(None): lambda _: b"",
    bool: BYTES.__getitem__,
    int: _long,
    float: _double,
    str: _text,
    bytes: _text,
    list: lambda parts: _block([_in_union(_ID_BRANCHES, part) for part in parts]),
}
CODEC = Codec("AVRO", _reader, _writer, json.dumps(_PREDICTION), _encode_prediction)
