"""A Schema Registry on loopback that checks no compatibility, and Confluent's own producers and readers for it."""

import base64
import json
import re
import socket
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import json_format, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

FORMATS = ["avro", "protobuf", "json-schema"]
CUT = "cut"


class Registry:
    """Use it in a `with`. `settings` is the `[registry]` table that reaches it."""

    def __init__(self, credentials="prequent:hunter2"):
        self.outage = None
        """An HTTP status to answer everything with, or CUT to close each connection unanswered."""
        self.read_only = False
        self.requests, self.schemas, self.subjects = [], [], {}
        self._authorization = "Basic " + base64.b64encode(credentials.encode()).decode()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry, self._lock = self, threading.Lock()
        # The path keeps apart two registries that get one port in turn.
        url = f"http://127.0.0.1:{self._server.server_port}/{uuid.uuid4().hex}"
        self.settings = {"url": url, "basic.auth.user.info": credentials}
        self.client = SchemaRegistryClient(self.settings)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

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

    def answer(self, method, target, authorization, body):
        parts = urlsplit(target)
        path, query = "/" + parts.path.split("/", 2)[2], parse_qs(parts.query)
        with self._lock:
            self.requests.append(f"{method} {path}")
            if self.outage:
                return self.outage, {"error_code": self.outage, "message": "away"}
            if authorization != self._authorization:
                return 401, {"error_code": 401, "message": "Unauthorized"}
            if method == "GET" and (match := re.fullmatch(r"/schemas/ids/(\d+)", path)):
                known = 0 < int(match[1]) <= len(self.schemas)
                return self._found(int(match[1]), query) if known else _missing(40403)
            if not (match := re.fullmatch(r"/subjects/([^/]+)(/versions)?/?(\w+)?", path)):
                return _missing(404)
            return self._of_subject(unquote(match[1]), bool(match[2]), match[3], query, body)

    def _of_subject(self, subject, of_versions, version, query, body):
        ids = self.subjects.get(subject, [])
        if of_versions and body:
            if self.read_only:
                return 403, {"error_code": 40301, "message": "User is denied operation Write"}
            self.schemas += [] if body in self.schemas else [body]
            schema_id = self.schemas.index(body) + 1
            self.subjects[subject] = ids if schema_id in ids else [*ids, schema_id]
            return 200, {"id": schema_id}
        if body:
            numbers = [at for at, each in enumerate(ids, 1) if self.schemas[each - 1] == body]
        else:
            numbers = [at for at in range(1, len(ids) + 1) if version in ("latest", str(at))]
        if not numbers:
            return _missing(40401 if not ids else 40403 if body else 40402)
        return self._found(ids[numbers[-1] - 1], query, subject=subject, version=numbers[-1])

    def _found(self, schema_id, query, **more):
        found = self.schemas[schema_id - 1] | {"id": schema_id} | more
        if found["schemaType"] == "PROTOBUF" and query.get("format") != ["serialized"]:
            found["schema"] = "// A registry gives the text of a .proto file here."
        return 200, {name: value for name, value in found.items() if (name, value) != ("schemaType", "AVRO")}


def _missing(code):
    return 404, {"error_code": code, "message": "Not found"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        status, answer = self.server.registry.answer(self.command, self.path, self.headers["Authorization"], body)
        with suppress(OSError):
            if status == CUT:
                self.close_connection = True
                self.connection.shutdown(socket.SHUT_RDWR)
                return
            text = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

    do_POST = do_GET

    def log_message(self, *_):
        pass


def _plain_prediction(message):
    def plain(value):
        kind = value.WhichOneof("kind")
        return getattr(value, kind) if kind else list(map(plain, value.parts))

    makers = {"id": plain, "prediction": plain, "reasons": dict}
    fields = {field.name: makers.get(field.name, lambda same: same)(value) for field, value in message.ListFields()}
    return {"learned": 0} | fields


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
        return {"type": "record", "name": name, "fields": [{"name": f, "type": kind} for f, kind in typed.items()]}
    if wire == "json-schema":
        return {"title": name, "type": "object", "properties": {f: {"type": kind} for f, kind in typed.items()}}
    listed = " ".join(proto_field(field, at, kind) for at, (field, kind) in enumerate(typed.items(), 1))
    return proto_classes(f'name: "{name}.proto" syntax: "proto3" message_type {{ name: "{name}" {listed} }}')(name)
