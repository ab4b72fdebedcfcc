"""JSON Schema. A record is plain JSON after its prefix, and is not validated."""

import json
from typing import Any

from schemas.formats import FORMATS, json_to_msgpack
from schemas.outputs import Prediction
from schemas.published import json_schema_of
from schemas.registry.codec import PREFIX_BYTES, Codec, Reader, Writer
from schemas.registry.shapes import Shape

_SCALARS = {bool: "boolean", int: "integer", float: "number", str: "string"}
_encode = FORMATS["json"].encode


def _to_msgpack(record: bytes) -> bytes:
    return json_to_msgpack(record[PREFIX_BYTES:])


def _schema(shape: Shape) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": ["null", *(name for kind, name in _SCALARS.items() if kind in shape.scalars)]}
    if shape.items:
        schema["type"].append("array")
        schema["items"] = _schema(shape.items)
    if shape.fields is not None:
        schema["type"].append("object")
        schema["properties"] = {name: _schema(each) for name, each in shape.fields.items()}
    return schema


CODEC = Codec(
    "JSON",
    reader=lambda _text, _references: Reader(_to_msgpack),
    writer=lambda shape: Writer(json.dumps(_schema(shape) | {"title": "Record", "type": "object"}), _encode),
    # A registry counts a new field as compatible only where the object was closed.
    prediction_schema=json.dumps(json_schema_of(Prediction) | {"additionalProperties": False}),
    encode_prediction=_encode,
)
