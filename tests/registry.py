"""Confluent's own producers and readers, on the stand-in for a Schema Registry."""

import base64
import json
from functools import cached_property

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import json_format, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from deploy.local_registry import LocalRegistry

FORMATS = ["avro", "protobuf", "json-schema"]


class Registry(LocalRegistry):
    @cached_property
    def client(self):
        return SchemaRegistryClient(self.settings)

    def serializer(self, wire, topic, schema, references=()):
        """`schema` is a dict, or for Protobuf a message class, which the serializer then makes from a dict too."""
        context = SerializationContext(topic, MessageField.VALUE)
        if wire == "protobuf":
            write = ProtobufSerializer(schema, self.client)
            return lambda value: write(
                json_format.ParseDict(value, schema()) if type(value) is dict else value, context
            )
        if wire == "avro":
            write = AvroSerializer(self.client, Schema(json.dumps(schema), "AVRO", list(references)))
        else:
            write = JSONSerializer(Schema(json.dumps(schema), "JSON", list(references)), self.client)
        return lambda value: write(value, context)

    def prediction_reader(self, wire, topic):
        """Gives dicts without their null fields, whatever the format."""
        context = SerializationContext(topic, MessageField.VALUE)
        if wire == "protobuf":
            file = base64.b64decode(self.client.get_latest_version(f"{topic}-value", "serialized").schema.schema_str)
            kind = GetMessageClass(DescriptorPool().AddSerializedFile(file).message_types_by_name["Prediction"])
            read = ProtobufDeserializer(kind)
            return lambda record: _plain_prediction(read(record, context))
        read = AvroDeserializer(self.client) if wire == "avro" else JSONDeserializer(None, None, self.client)
        return lambda record: {name: value for name, value in read(record, context).items() if value is not None}


def _plain_prediction(message):
    def plain(value):
        kind = value.WhichOneof("kind")
        return getattr(value, kind) if kind else list(map(plain, value.parts))

    makers = {"id": plain, "prediction": plain, "reasons": dict}
    fields = {field.name: makers.get(field.name, lambda same: same)(value) for field, value in message.ListFields()}
    return {"learned": 0} | fields


def avro_record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": field, "type": kind} for field, kind in fields.items()]}


def proto_field(name, number, kind, more=""):
    """A field of a descriptor in text format. A `kind` with dots names a message or an enum."""
    typed = f'type_name: "{kind}"' if "." in kind else f"type: TYPE_{kind.upper()}"
    return f'field {{ name: "{name}" number: {number} {typed} {more} }}'


def proto_classes(*files):
    """Takes descriptors in text format, or generated modules, and gives message classes by their full names."""
    pool = DescriptorPool()
    for file in files:
        if isinstance(file, str):
            pool.Add(text_format.Parse(file, FileDescriptorProto()))
        else:
            pool.AddSerializedFile(file.DESCRIPTOR.serialized_pb)
    return lambda name: GetMessageClass(pool.FindMessageTypeByName(name))


def flat_schema(wire, name, fields):
    """A schema for `Registry.serializer`, from field names and Python's types."""
    kinds = {
        "avro": {int: "long", float: "double", str: "string", bool: "boolean"},
        "protobuf": {int: "int64", float: "double", str: "string", bool: "bool"},
        "json-schema": {int: "integer", float: "number", str: "string", bool: "boolean"},
    }[wire]
    typed = {field: kinds[kind] for field, kind in fields.items()}
    if wire == "avro":
        return avro_record(name, **typed)
    if wire == "json-schema":
        return {"title": name, "type": "object", "properties": {f: {"type": kind} for f, kind in typed.items()}}
    listed = " ".join(proto_field(field, at, kind) for at, (field, kind) in enumerate(typed.items(), 1))
    return proto_classes(f'name: "{name}.proto" syntax: "proto3" message_type {{ name: "{name}" {listed} }}')(name)
