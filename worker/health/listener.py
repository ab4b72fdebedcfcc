"""The worker's HTTP endpoints: /metrics, /livez and /readyz."""

import re
import socket
import threading
from collections.abc import Iterable
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import msgspec
import structlog
from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from schemas.errors import PrequentError
from worker.health.metrics import ReportCollector
from worker.health.status import Status

_ADDRESS = re.compile(r"(?:(?P<host>[\w.-]+):|\[(?P<host6>[\w:.%]+)\]:)?(?P<port>\d{1,5})", re.ASCII)
_log = structlog.get_logger()


def listen(address: str, group: str, status: Status) -> None:
    """Serve on `[HOST:]PORT` for as long as the process lives."""
    parts = _ADDRESS.fullmatch(address)
    if not parts or int(parts["port"]) > 65_535:
        raise PrequentError(f"--listen cannot be {address!r}. Give a port or HOST:PORT, such as 9464 or 0.0.0.0:9464.")
    host, kind = parts["host"] or parts["host6"] or "127.0.0.1", _Server6 if parts["host6"] else _Server
    try:
        server = kind((host, int(parts["port"])), _Handler)
    except OSError as error:
        raise PrequentError(
            f"Cannot listen on {address}: {error.strerror}. Give each worker its own with --listen or PREQUENT_LISTEN."
        ) from error
    server.set_app(_endpoints(group, status))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    _log.info("listening", host=host, port=server.server_port)


def _endpoints(group: str, status: Status) -> WSGIApplication:
    registry = CollectorRegistry()
    registry.register(ReportCollector(group, status))
    ProcessCollector(registry=registry)
    metrics: WSGIApplication = make_wsgi_app(registry)

    def respond(request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path, view = request["PATH_INFO"], status.view()
        if path == "/metrics":
            return metrics(request, start)
        passed = {"/livez": view.state != "stuck", "/readyz": view.state == "running"}.get(path)
        if passed is None:
            start("404 Not Found", [("Content-Type", "text/plain")])
            return [b"Try /metrics, /livez or /readyz.\n"]
        start("200 OK" if passed else "503 Service Unavailable", [("Content-Type", "application/json")])
        body = {"state": view.state, "running": sorted(view.running), "restoring": sorted(view.restoring)}
        return [msgspec.json.encode(body)]

    return respond


class _Server(ThreadingWSGIServer):
    def handle_error(self, *_: object) -> None:
        """A client that hangs up or stays silent is not worth a traceback among the JSON lines."""


class _Server6(_Server):
    address_family = socket.AF_INET6


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: object) -> None:
        pass
