"""A TCP proxy on loopback, whose connections can be cut, and which can make the broker seem fenced."""

import socket
import threading
from contextlib import suppress
from functools import partial

_BROKERS_AT = 9
"""In a Metadata reply: after the correlation id, the header's tags and the throttle time."""


class Proxy:
    def __init__(self):
        self.target_port = None
        self.refusing = False
        self.losing_replies = False
        """Requests still take effect, and their senders never hear of it. Ends with the next cut."""
        self.lost_replies = 0
        """Since the last cut."""
        self.hiding_from = None
        """A client id. In replies to it the broker lists no brokers, as a lone one does while it is fenced."""
        self._server, self._sockets = socket.create_server(("127.0.0.1", 0)), set()
        self.address = f"127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Return how many connections there were."""
        sockets = self._sockets.copy()
        _shut(*sockets)
        self.losing_replies, self.lost_replies = False, 0
        return len(sockets) // 2

    def close(self):
        _shut(self._server, *self._sockets.copy())
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._server.accept()[:1], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError):
            if self.refusing or not self.target_port:
                return
            with socket.create_connection(("127.0.0.1", self.target_port)) as broker:
                self._sockets.update((client, broker))
                greeting = client.recv(100, socket.MSG_PEEK)
                alter = partial(self._altered, greeting)
                replies = threading.Thread(target=_pump, args=(broker, client, alter), daemon=True)
                replies.start()
                _pump(client, broker, bytes)
                replies.join()
                self._sockets.difference_update((client, broker))

    def _altered(self, greeting, reply):
        if self.losing_replies:
            self.lost_replies += 1
            return None
        if self.hiding_from and self.hiding_from.encode() in greeting:
            port = int(self.address.rpartition(":")[2]).to_bytes(4)
            one_broker, no_brokers = b"\x02" + (1).to_bytes(4) + b"\x0a127.0.0.1" + port + b"\x00\x00", b"\x01"
            if reply[_BROKERS_AT:].startswith(one_broker):
                return reply.replace(one_broker, no_brokers, 1)
        return reply


def _pump(source, sink, alter):
    with suppress(OSError), source.makefile("rb") as frames:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while (size := int.from_bytes(frames.read(4))) and len(frame := frames.read(size)) == size:
            if frame := alter(frame):
                sink.sendall(len(frame).to_bytes(4) + frame)
    _shut(source, sink)


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
