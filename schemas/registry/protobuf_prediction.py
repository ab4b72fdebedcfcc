"""A prediction in Protobuf. Written out, since the library would take a third as long as all the rest of an event."""

import struct
from collections.abc import Callable
from typing import Any

from schemas.outputs import Prediction
from schemas.registry.codec import varint, within_64_bits

FIRST_MESSAGE = b"\0"
PREDICTION = """
name: "prequent/prediction.proto" package: "prequent" syntax: "proto3"
message_type {
  name: "Prediction"
  field { name: "id" number: 1 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".prequent.Value" }
  field { name: "prediction" number: 2 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".prequent.Value" }
  field { name: "score" number: 3 label: LABEL_OPTIONAL type: TYPE_DOUBLE oneof_index: 0 proto3_optional: true }
  field { name: "model" number: 4 label: LABEL_OPTIONAL type: TYPE_STRING }
  field { name: "learned" number: 5 label: LABEL_OPTIONAL type: TYPE_INT64 }
  field { name: "std" number: 6 label: LABEL_OPTIONAL type: TYPE_DOUBLE oneof_index: 1 proto3_optional: true }
  field {
    name: "reasons" number: 7 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".prequent.Prediction.ReasonsEntry"
  }
  nested_type {
    name: "ReasonsEntry" options { map_entry: true }
    field { name: "key" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
    field { name: "value" number: 2 label: LABEL_OPTIONAL type: TYPE_DOUBLE }
  }
  oneof_decl { name: "_score" }
  oneof_decl { name: "_std" }
}
message_type {
  name: "Value"
  field { name: "text" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING oneof_index: 0 }
  field { name: "integer" number: 2 label: LABEL_OPTIONAL type: TYPE_INT64 oneof_index: 0 }
  field { name: "number" number: 3 label: LABEL_OPTIONAL type: TYPE_DOUBLE oneof_index: 0 }
  field { name: "boolean" number: 4 label: LABEL_OPTIONAL type: TYPE_BOOL oneof_index: 0 }
  field { name: "binary" number: 5 label: LABEL_OPTIONAL type: TYPE_BYTES oneof_index: 0 }
  field { name: "parts" number: 6 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".prequent.Value" }
  oneof_decl { name: "kind" }
}
"""


def encode_prediction(made: Prediction) -> bytes:
    """Each field begins with its number times eight, plus its wire type."""
    return b"".join(
        (
            FIRST_MESSAGE,
            _delimited(b"\x0a", _value(made.id)),
            b"" if made.prediction is None else _delimited(b"\x12", _value(made.prediction)),
            b"" if made.score is None else _double(0x19, made.score),
            _delimited(b"\x22", made.model.encode()),
            b"\x28" + varint(made.learned) if made.learned else b"",
            b"" if made.std is None else _double(0x31, made.std),
            b"".join(map(_reason, made.reasons.items())) if made.reasons else b"",
        )
    )


def _delimited(tag: bytes, data: bytes) -> bytes:
    return tag + varint(len(data)) + data


def _reason(entry: tuple[str, float]) -> bytes:
    return _delimited(b"\x3a", _delimited(b"\x0a", entry[0].encode()) + _double(0x11, entry[1]))


def _value(value: Any) -> bytes:
    if type(value) is str:
        return _delimited(b"\x0a", value.encode())
    if type(value) is bool:
        return b"\x20\1" if value else b"\x20\0"
    value = within_64_bits(value)
    return _ENCODERS[type(value)](value)


_double = struct.Struct("<Bd").pack
_ENCODERS: dict[type, Callable[[Any], bytes]] = {
    str: _value,
    int: lambda number: b"\x10" + varint(number % 2**64),
    float: lambda number: _double(0x19, number),
    bytes: lambda data: _delimited(b"\x2a", data),
    list: lambda parts: b"".join(_delimited(b"\x32", _value(part)) for part in parts),
}
