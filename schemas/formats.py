"""Wire formats. The engine reads msgpack alone, so a format only says how its records become msgpack.

Those that need a Schema Registry are in `schemas.registry`, each in the module of its name.
"""

import json
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, get_args

import msgspec

RegistryFormatName = Literal["avro", "protobuf", "json-schema"]
FormatName = Literal["msgpack", "json", RegistryFormatName]
REGISTRY_FORMATS: tuple[RegistryFormatName, ...] = get_args(RegistryFormatName)

pack = msgspec.msgpack.Encoder().encode
_parse_json = msgspec.json.Decoder().decode


class Format(NamedTuple):
    encode: Callable[[Any], bytes]
    to_msgpack: Callable[[bytes], bytes] | None


def json_to_msgpack(record: bytes) -> bytes:
    try:
        return pack(_parse_json(record))
    except (msgspec.DecodeError, OverflowError):
        # Producers write NaN, Infinity and integers past 64 bits, which only the slower parser takes.
        return pack(json.loads(record, parse_int=_integer_or_float))


def _integer_or_float(digits: str) -> int | float:
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else float(digits)


FORMATS: dict[FormatName, Format] = {
    "msgpack": Format(pack, None),
    "json": Format(msgspec.json.Encoder().encode, json_to_msgpack),
}
