"""A stand-in for a Schema Registry on loopback, for tests and benchmarks. It checks no compatibility."""

import base64
import json
import re
import socket
import threading
import uuid
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qs, unquote, urlsplit

CUT = 0

_Answer = tuple[int, dict[str, Any]]
_Query = dict[str, list[str]]


class LocalRegistry:
    """Use it in a `with`. `settings` is the `[registry]` table that reaches it."""

    def __init__(self, credentials: str = "prequent:hunter2") -> None:
        self.outage: int | None = None
        """An HTTP status to answer everything with, or CUT to close each connection unanswered."""
        self.read_only = False
        self.requests: list[str] = []
        self.schemas: list[dict[str, Any]] = []
        self.subjects: dict[str, list[int]] = {}
        self._authorization = "Basic " + base64.b64encode(credentials.encode()).decode()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, self))
        self._lock = threading.Lock()
        # The path keeps apart two registries that get one port in turn.
        url = f"http://127.0.0.1:{self._server.server_port}/{uuid.uuid4().hex}"
        self.settings = {"url": url, "basic.auth.user.info": credentials}

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method: str, target: str, authorization: str, body: Any) -> _Answer:
        parts = urlsplit(target)
        path, query = "/" + parts.path.split("/", 2)[2], parse_qs(parts.query)
        with self._lock:
            self.requests.append(f"{method} {path}")
            if self.outage is not None:
                return self.outage, {"error_code": self.outage, "message": "away"}
            if authorization != self._authorization:
                return 401, {"error_code": 401, "message": "Unauthorized"}
            if method == "GET" and (match := re.fullmatch(r"/schemas/ids/(\d+)", path)):
                known = 0 < int(match[1]) <= len(self.schemas)
                return self._found(int(match[1]), query) if known else _missing(40403)
            if not (match := re.fullmatch(r"/subjects/([^/]+)(/versions)?/?(\w+)?", path)):
                return _missing(404)
            return self._of_subject(unquote(match[1]), bool(match[2]), match[3], query, body)

    def _of_subject(self, subject: str, of_versions: bool, version: str, query: _Query, body: Any) -> _Answer:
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

    def _found(self, schema_id: int, query: _Query, **more: object) -> _Answer:
        found = self.schemas[schema_id - 1] | {"id": schema_id} | more
        if found["schemaType"] == "PROTOBUF" and query.get("format") != ["serialized"]:
            found["schema"] = "// A registry gives the text of a .proto file here."
        return 200, {name: value for name, value in found.items() if (name, value) != ("schemaType", "AVRO")}


def _missing(code: int) -> _Answer:
    return 404, {"error_code": code, "message": "Not found"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def __init__(self, registry: LocalRegistry, *connection: Any) -> None:
        self._registry = registry
        super().__init__(*connection)

    def do_GET(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        status, answer = self._registry.answer(self.command, self.path, self.headers["Authorization"], body)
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

    def log_message(self, *_: Any) -> None:
        pass
