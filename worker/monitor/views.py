"""The monitor's web views: the page, its two assets and its JSON."""

import ipaddress
import time
from collections.abc import Callable
from typing import Any

import faust
import msgspec
from aiohttp.web import HTTPBadRequest, HTTPForbidden, Request, Response
from faust.web import View
from faust.web.base import BlueprintManager

from worker.monitor.board import Board
from worker.monitor.render import PAGE, render
from worker.monitor.summary import Summary, summarise

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def add_views(app: faust.App, board: Board, loopback_only: bool) -> None:
    app.web.blueprints = BlueprintManager([])

    def summary(request: Request) -> Summary:
        try:
            partition = int(request.query["partition"]) if "partition" in request.query else None
        except ValueError:
            raise HTTPBadRequest(text="partition must be a number.") from None
        return summarise(board, time.time_ns() // 1_000_000, request.query.get("model"), partition)

    def serve(path: str, content_type: str, body: Callable[[Request], bytes]) -> None:
        async def get(_view: View, request: Any) -> Any:
            # Another site's script could read the page by pointing a name of its own at the loopback address.
            if loopback_only and not is_loopback(request.url.host or ""):
                raise HTTPForbidden(text="Open the monitor as localhost, or start it with --host.")
            return Response(body=body(request), content_type=content_type, charset="utf-8", headers=_HEADERS)

        app.page(path, name=path)(get)

    serve("/", "text/html", lambda request: render(summary(request)).encode())
    serve("/summary.json", "application/json", lambda request: msgspec.json.encode(summary(request)))
    serve("/style.css", "text/css", lambda _: (PAGE / "style.css").read_bytes())
    serve("/refresh.js", "text/javascript", lambda _: (PAGE / "refresh.js").read_bytes())


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
