"""Protobuf, with message classes that are built from the registry's descriptors."""

# mypy: disable-error-code="import-untyped"

from base64 import b64decode, b64encode
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from google.protobuf import json_format, text_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from schemas.errors import BadRecordError, PrequentError
from schemas.formats import pack
from schemas.outputs import Prediction
from schemas.registry.codec import PREFIX_BYTES, Codec, Reader, Writer, decimal_number, within_64_bits
from schemas.registry.shapes import Shape

_Convert = Callable[[Any], Any]

_BUILT_IN = {"google/protobuf/": "", "google/type/": "", "confluent/": "confluent_kafka.schema_registry."}
"""Files that a registry does not store, and the package that has their modules."""
_FIRST_MESSAGE = b"\0"
_SCALARS = {
    frozenset({bool}): FieldDescriptor.TYPE_BOOL,
    frozenset({int}): FieldDescriptor.TYPE_INT64,
    frozenset({float}): FieldDescriptor.TYPE_DOUBLE,
    frozenset({int, float}): FieldDescriptor.TYPE_DOUBLE,
    frozenset({str}): FieldDescriptor.TYPE_STRING,
}
_PREDICTION = """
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
_VALUE_FIELDS = {str: "text", int: "integer", float: "number", bool: "boolean", bytes: "binary"}


def _reader(text: str, references: dict[str, str]) -> Reader:
    file, converters = _load(text, references), _Converters()
    messages: dict[tuple[int, ...], tuple[_Convert, _Convert]] = {}

    def index(descriptors: Any, path: tuple[int, ...]) -> None:
        for at, each in enumerate(descriptors):
            messages[*path, at] = GetMessageClass(each).FromString, converters.of_message(each)
            index(each.nested_types, (*path, at))

    declared = FileDescriptorProto.FromString(file.serialized_pb).message_type
    index([file.message_types_by_name[each.name] for each in declared], ())

    def to_msgpack(record: bytes) -> bytes:
        try:
            path, start = _message_path(record)
            parse, convert = messages[path]
            message = parse(record[start:])
        except (LookupError, DecodeError) as error:
            raise BadRecordError("undecodable", f"it does not fit its schema ({type(error).__name__})") from None
        return pack(convert(message))

    return Reader(to_msgpack)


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


class _Converters:
    """From messages to plain values. The library's own drops zeros, and turns 64-bit integers into text."""

    def __init__(self) -> None:
        self._made: dict[str, _Convert] = {}

    def of_message(self, descriptor: Descriptor) -> _Convert:
        if known := self._made.get(descriptor.full_name) or _well_known(descriptor):
            return known
        unset: dict[str, Any] = {}
        plan: dict[FieldDescriptor, tuple[str, _Convert | None]] = {}

        def convert(message: Any) -> dict[str, Any]:
            record = unset.copy()
            for field, value in message.ListFields():
                name, to_plain = plan.get(field) or (field.full_name, _nothing)  # An extension has no plan.
                record[name] = to_plain(value) if to_plain else value
            return record

        self._made[descriptor.full_name] = convert
        for field in descriptor.fields:
            plan[field] = field.name, (to_plain := self._of_field(field))
            if field.is_repeated:
                unset[field.name] = {} if _is_map(field) else []
            elif not field.has_presence or (field.has_default_value and not field.containing_oneof):
                unset[field.name] = to_plain(field.default_value) if to_plain else field.default_value
        return convert

    def _of_field(self, field: FieldDescriptor) -> _Convert | None:
        if _is_map(field):
            of_value = self._of_field(field.message_type.fields_by_name["value"]) or _same
            return lambda entries: {str(key): of_value(value) for key, value in sorted(entries.items())}
        single: _Convert | None = None
        if field.message_type:
            single = self.of_message(field.message_type)
        elif field.enum_type:
            names = {each.number: each.name for each in reversed(field.enum_type.values)}
            single = partial(_enum_name, names)
        if field.is_repeated:
            return (lambda items: list(map(single, items))) if single else list
        return single


def _is_map(field: FieldDescriptor) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _enum_name(names: dict[int, str], number: int) -> str:
    return names.get(number) or str(number)


def _same(value: Any) -> Any:
    return value


def _nothing(_value: Any) -> None:
    return None


def _well_known(descriptor: Descriptor) -> _Convert | None:
    match descriptor.full_name.rpartition("."):
        case "google.protobuf", _, "Timestamp" | "Duration":
            return lambda time: time.seconds * 1_000_000 + time.nanos // 1000
        case "google.protobuf", _, "Struct" | "Value" | "ListValue":
            return _dynamic
        case "google.protobuf", _, "Any":
            return _nothing
        case "google.protobuf", _, name if name.endswith("Value") and "value" in descriptor.fields_by_name:
            return lambda wrapper: wrapper.value
        case "confluent.type", _, "Decimal":
            return lambda decimal: decimal_number(decimal.value, decimal.scale)
    return None


def _dynamic(message: Any) -> Any:
    if message.DESCRIPTOR.name == "Struct":
        return {name: _dynamic(value) for name, value in sorted(message.fields.items())}
    if message.DESCRIPTOR.name == "ListValue":
        return list(map(_dynamic, message.values))
    if (kind := message.WhichOneof("kind")) in ("struct_value", "list_value"):
        return _dynamic(getattr(message, kind))
    return None if kind in (None, "null_value") else getattr(message, kind)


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
    return Writer(text, lambda value: _FIRST_MESSAGE + json_format.ParseDict(value, record()).SerializeToString())


def _compile(file: FileDescriptorProto) -> tuple[str, Any]:
    """A file as the registry takes it, and the class of its first message."""
    text = b64encode(file.SerializeToString()).decode()
    return text, GetMessageClass(_load(text, {}).message_types_by_name[file.message_type[0].name])


def _encode_prediction(made: Prediction) -> bytes:
    message = _Prediction(score=made.score, model=made.model, learned=made.learned, std=made.std, reasons=made.reasons)
    _put(message.id, within_64_bits(made.id))
    if made.prediction is not None:
        _put(message.prediction, within_64_bits(made.prediction))
    return _FIRST_MESSAGE + bytes(message.SerializeToString(deterministic=True))


def _put(target: Any, value: Any) -> None:
    if type(value) is list:
        for part in value:
            _put(target.parts.add(), part)
    else:
        setattr(target, _VALUE_FIELDS[type(value)], value)


_PREDICTION_SCHEMA, _Prediction = _compile(text_format.Parse(_PREDICTION, FileDescriptorProto()))
CODEC = Codec("PROTOBUF", _reader, _writer, _PREDICTION_SCHEMA, _encode_prediction, fetch_as="serialized")
