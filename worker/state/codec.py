"""Stored state as bytes: versioned msgpack, in chunks that each carry a checksum (rule 12)."""

import functools
from collections.abc import Mapping
from typing import Any, TypeVar

import msgpack
import msgspec
import numpy as np
from zlib_ng.zlib_ng import crc32  # Several times faster than the standard one.

from schemas.errors import PrequentError

FORMAT_VERSION = 1
CHUNK_BYTES = 512 * 1024

_ARRAY = 1
_Stored = TypeVar("_Stored")


class DamagedStateError(Exception):
    """The state's records are not what was written."""


def pack(value: object) -> bytes:
    return _encode(value)


def unpack(data: bytes | memoryview, kind: type[_Stored]) -> _Stored:
    try:
        return msgspec.convert(msgpack.unpackb(data, ext_hook=_as_array, strict_map_key=False), kind)
    except (ValueError, TypeError, RecursionError, msgspec.DecodeError, msgpack.UnpackException) as error:
        raise DamagedStateError(f"a {kind.__name__} cannot be decoded: {error}") from error


def chunk_key(name: str, index: int) -> bytes:
    return f"{name}/{index}".encode()


def to_chunks(name: str, data: bytes) -> list[tuple[bytes, bytes]]:
    """The keys and values of the records that hold `data`."""
    starts = range(0, len(data), CHUNK_BYTES)
    records = []
    for index, start in enumerate(starts):
        key, part = chunk_key(name, index), memoryview(data)[start : start + CHUNK_BYTES]
        records.append((key, _encode([FORMAT_VERSION, len(starts), _checksum(key, len(starts), part), part])))
    return records


def from_chunks(name: str, records: Mapping[bytes, bytes]) -> bytes | memoryview:
    count, first = _open_chunk(chunk_key(name, 0), records)
    if count == 1:
        return first
    return b"".join([first, *(_open_chunk(chunk_key(name, index), records)[1] for index in range(1, count))])


def chunk_count(size: int) -> int:
    return -(-size // CHUNK_BYTES)


def _open_chunk(key: bytes, records: Mapping[bytes, bytes]) -> tuple[int, memoryview]:
    if key not in records:
        raise DamagedStateError(f"the record {key.decode()} is missing")
    try:
        version, *_ = _open_list(records[key])
        if (found := msgspec.msgpack.decode(version, type=int)) > FORMAT_VERSION:
            raise PrequentError(
                f"The state has format version {found}; this release reads up to {FORMAT_VERSION}. Upgrade prequent."
            )
        _, count, checksum, part = _open_parts(records[key])
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise DamagedStateError(f"the record {key.decode()} cannot be decoded") from error
    if found != FORMAT_VERSION or checksum != _checksum(key, count, part):
        raise DamagedStateError(f"the record {key.decode()} fails its checksum")
    return count, part


def _checksum(key: bytes, count: int, part: memoryview) -> int:
    return crc32(part, crc32(b"%b/%d" % (key, count)))


def _as_plain(value: object) -> Any:
    if isinstance(value, np.float64):
        return float(value)
    if not isinstance(value, np.ndarray) or value.dtype.hasobject:
        raise TypeError(f"{type(value)} cannot be stored")
    data = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    return msgspec.msgpack.Ext(_ARRAY, _encode([_layout_of(value.dtype), value.shape, data]))


@functools.cache
def _layout_of(dtype: np.dtype) -> Any:
    return dtype.descr if dtype.names else dtype.str


def _as_array(code: int, payload: bytes) -> Any:
    """`frombuffer` refuses a layout that holds objects, so no stored byte is ever taken for a pointer."""
    if code != _ARRAY:
        raise ValueError(f"unknown extension type {code}")
    layout, shape, data = _open_array(payload)
    return np.frombuffer(data, _dtype_of(bytes(layout))).reshape(shape)


@functools.lru_cache(maxsize=256)
def _dtype_of(packed_layout: bytes) -> np.dtype:
    layout = msgpack.unpackb(packed_layout, use_list=False)
    return np.dtype(layout if isinstance(layout, str) else list(layout))


_open_list = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode
_open_parts = msgspec.msgpack.Decoder(tuple[int, int, int, memoryview]).decode
_open_array = msgspec.msgpack.Decoder(tuple[msgspec.Raw, tuple[int, ...], bytearray]).decode
_encode = msgspec.msgpack.Encoder(enc_hook=_as_plain).encode
"""msgpack's own packer would copy each array three times more."""
