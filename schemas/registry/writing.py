"""Writing in any format: a registry's needs its schema registered first, and that schema's id before each record."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any

import msgspec

from schemas.config import Config, Input
from schemas.formats import FORMATS, REGISTRY_FORMATS
from schemas.outputs import Prediction
from schemas.registry.codec import codec_of, prefix_of
from schemas.registry.shapes import Shape
from schemas.settings import flatten


def prediction_encoder(config: Config) -> Callable[[Prediction], bytes]:
    """Gives what follows `prediction_prefix`."""
    name = config.predictions_format
    return codec_of(name).encode_prediction if name in REGISTRY_FORMATS else FORMATS[name].encode


def prediction_prefix(config: Config) -> Future[bytes]:
    """Done once the registry, if the format has one, has answered."""
    name, prefix = config.predictions_format, Future[bytes]()
    if name not in REGISTRY_FORMATS:
        prefix.set_result(b"")
        return prefix
    codec, register = codec_of(name), _registrar(config)

    def work() -> None:
        try:
            prefix.set_result(prefix_of(register(config.predictions_topic, codec.schema_type, codec.prediction_schema)))
        except Exception as error:
            prefix.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return prefix


def input_encoder(config: Config, mapping: Input, records: Iterable[Any]) -> Callable[[Any], bytes]:
    """For a registry's format, this reads all `records`, and waits until a schema that fits them is registered."""
    if mapping.format not in REGISTRY_FORMATS:
        return FORMATS[mapping.format].encode
    codec, register, shape = codec_of(mapping.format), _registrar(config), Shape(fields={})
    for record in records:
        shape.add(msgspec.to_builtins(record))
    schema, encode = codec.writer(shape)
    prefix = prefix_of(register(mapping.topic, codec.schema_type, schema))
    return lambda record: prefix + encode(msgspec.to_builtins(record))


def _registrar(config: Config) -> Callable[[str, str, str], int]:
    from schemas.registry.client import Client

    return Client(flatten(config.registry)).register
