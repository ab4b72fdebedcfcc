"""Wire formats. The engine reads msgpack alone, so a format only says how its records become msgpack."""

import json
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec

FormatName = Literal["msgpack", "json"]

_pack = msgspec.msgpack.Encoder().encode
_parse_json = msgspec.json.Decoder().decode


class Format(NamedTuple):
    encode: Callable[[Any], bytes]
    to_msgpack: Callable[[bytes], bytes] | None


def _json_to_msgpack(record: bytes) -> bytes:
    try:
        return _pack(_parse_json(record))
    except (msgspec.DecodeError, OverflowError):
        # Producers write NaN, Infinity and integers past 64 bits, which only the slower parser takes.
        return _pack(json.loads(record, parse_int=_integer_or_float))


def _integer_or_float(digits: str) -> int | float:
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else float(digits)


FORMATS: dict[FormatName, Format] = {
    "msgpack": Format(_pack, None),
    "json": Format(msgspec.json.Encoder().encode, _json_to_msgpack),
}
