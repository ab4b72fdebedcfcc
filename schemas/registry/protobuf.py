"""Protobuf, with message classes that are built from the registry's descriptors."""

# mypy: disable-error-code="import-untyped"

from base64 import b64decode, b64encode
from importlib import import_module
from typing import Any

from google.protobuf import json_format, text_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from schemas.errors import BadRecordError, PrequentError
from schemas.formats import pack
from schemas.registry.codec import PREFIX_BYTES, Codec, Reader, Writer
from schemas.registry.protobuf_plan import plan_of
from schemas.registry.protobuf_prediction import FIRST_MESSAGE, PREDICTION, encode_prediction
from schemas.registry.protobuf_values import Convert, Converters
from schemas.registry.shapes import Shape

_BUILT_IN = {"google/protobuf/": "", "google/type/": "", "confluent/": "confluent_kafka.schema_registry."}
"""Files that a registry does not store, and the package that has their modules."""
_SCALARS = {
    frozenset({bool}): FieldDescriptor.TYPE_BOOL,
    frozenset({int}): FieldDescriptor.TYPE_INT64,
    frozenset({float}): FieldDescriptor.TYPE_DOUBLE,
    frozenset({int, float}): FieldDescriptor.TYPE_DOUBLE,
    frozenset({str}): FieldDescriptor.TYPE_STRING,
}


def _reader(text: str, references: dict[str, str]) -> Reader:
    file, converters = _load(text, references), Converters()
    messages: dict[tuple[int, ...], tuple[Convert, Convert]] = {}

    def index(descriptors: Any, path: tuple[int, ...]) -> None:
        for at, each in enumerate(descriptors):
            messages[*path, at] = GetMessageClass(each).FromString, converters.of_message(each)
            index(each.nested_types, (*path, at))

    declared = FileDescriptorProto.FromString(file.serialized_pb).message_type
    index(roots := [file.message_types_by_name[each.name] for each in declared], ())

    def to_msgpack(record: bytes) -> bytes:
        try:
            path, start = _message_path(record)
            parse, convert = messages[path]
            message = parse(record[start:])
        except (LookupError, DecodeError) as error:
            raise BadRecordError("undecodable", f"it does not fit its schema ({type(error).__name__})") from None
        return pack(convert(message))

    return Reader(to_msgpack, plan_of(roots))


def _load(text: str, references: dict[str, str]) -> Any:
    pool, added = DescriptorPool(), set()

    def add(name: str, serialized: bytes) -> Any:
        file = FileDescriptorProto.FromString(serialized)
        file.name = name
        added.add(name)
        for needed in file.dependency:
            if needed not in added:
                add(needed, b64decode(references[needed], validate=True) if needed in references else _built_in(needed))
        return pool.AddSerializedFile(file.SerializeToString())

    return add("prequent-root.proto", b64decode(text, validate=True))


def _built_in(name: str) -> bytes:
    folder, _, file = name.removesuffix(".proto").rpartition("/")
    for start, package in _BUILT_IN.items():
        if name.startswith(start):
            return bytes(import_module(f"{package}{folder.replace('/', '.')}.{file}_pb2").DESCRIPTOR.serialized_pb)
    raise ValueError(f"it imports {name}, which the registry does not have")


def _message_path(record: bytes) -> tuple[tuple[int, ...], int]:
    """Which message of its file a record is, and where it starts: a count and then indexes, as zigzag varints."""
    if not record[PREFIX_BYTES]:
        return (0,), PREFIX_BYTES + 1
    numbers: list[int] = []
    number = shift = 0
    for at in range(PREFIX_BYTES, PREFIX_BYTES + 100):
        number, shift = number | (record[at] & 127) << shift, shift + 7
        if record[at] < 128:
            numbers.append((number >> 1) ^ -(number & 1))
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]), at + 1
    raise IndexError


def _writer(root: Shape) -> Writer:
    if root.odd_names:
        raise PrequentError(f"Protobuf has no field name like {root.odd_names[0]!r}. Rename it, or leave it out.")
    # In proto2 every field can be absent with no more ado.
    file = FileDescriptorProto(name="record.proto", package="prequent", dependency=["google/protobuf/struct.proto"])

    def describe(shape: Shape) -> str:
        message: DescriptorProto = file.message_type.add(name=f"Record{len(file.message_type) or ''}")
        for number, (name, each) in enumerate((shape.fields or {}).items(), 1):
            field = message.field.add(name=name, number=number, label=FieldDescriptor.LABEL_OPTIONAL, json_name=name)
            if each.fields is None and not each.items and (scalar := _SCALARS.get(frozenset(each.scalars))):
                field.type = scalar
            else:
                plain = each.fields is not None and not (each.items or each.scalars or each.odd_names)
                field.type = FieldDescriptor.TYPE_MESSAGE
                field.type_name = describe(each) if plain else ".google.protobuf.Value"
        return f".prequent.{message.name}"

    describe(root)
    text, record = _compile(file)
    return Writer(text, lambda value: FIRST_MESSAGE + json_format.ParseDict(value, record()).SerializeToString())


def _compile(file: FileDescriptorProto) -> tuple[str, Any]:
    """A file as the registry takes it, and the class of its first message."""
    text = b64encode(file.SerializeToString()).decode()
    return text, GetMessageClass(_load(text, {}).message_types_by_name[file.message_type[0].name])


_PREDICTION_SCHEMA = _compile(text_format.Parse(PREDICTION, FileDescriptorProto()))[0]
CODEC = Codec("PROTOBUF", _reader, _writer, _PREDICTION_SCHEMA, encode_prediction, fetch_as="serialized")
