"""What the module of a registry format provides, and loading it."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from schemas.errors import PrequentError
from schemas.formats import RegistryFormatName
from schemas.outputs import Prediction
from schemas.registry.shapes import Shape

PREFIX_BYTES = 5
"""A zero, and the schema's id."""
BYTES = [bytes([byte]) for byte in range(256)]


class Reader(NamedTuple):
    to_msgpack: Callable[[bytes], bytes]
    """Takes a whole record, prefix included."""
    plan: Any = None
    """What the format's kernel needs to know of the schema."""


class Writer(NamedTuple):
    schema: str
    encode: Callable[[Any], bytes]
    """Gives what follows the prefix."""


class Codec(NamedTuple):
    schema_type: str
    """As the registry calls it."""
    reader: Callable[[str, dict[str, str]], Reader]
    """From a schema and, by name, those that it refers to, of which each comes after its own references."""
    writer: Callable[[Shape], Writer]
    prediction_schema: str
    encode_prediction: Callable[[Prediction], bytes]
    fetch_as: str | None = None


def codec_of(name: RegistryFormatName) -> Codec:
    try:
        import_module("schemas.registry.client")
        codec: Codec = import_module(f"schemas.registry.{name.replace('-', '_')}").CODEC
    except ImportError as error:
        raise PrequentError(
            f'The format "{name}" needs the module {error.name}, which is not installed. '
            "Install Prequent with its registry extra: pip install '.[registry]' in its source folder."
        ) from error
    return codec


def prefix_of(schema_id: int) -> bytes:
    return schema_id.to_bytes(PREFIX_BYTES)


def varint(number: int) -> bytes:
    """Of a number that is not negative."""
    data = b""
    while number > 127:
        number, data = number >> 7, data + BYTES[number & 127 | 128]
    return data + BYTES[number]


def within_64_bits(value: Any) -> Any:
    """An id or a class for a format with only signed integers: a larger one is the same id or class as its text."""
    if type(value) is tuple:
        return list(map(within_64_bits, value))
    return str(value) if type(value) is int and value >= 2**63 else value


def decimal_number(unscaled: bytes, scale: int) -> int | float:
    whole = int.from_bytes(unscaled, signed=True)
    return whole if scale == 0 and abs(whole) < 2**63 else float(f"{whole}e{-scale}")
