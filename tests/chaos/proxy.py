"""A TCP proxy on loopback, whose connections can be cut."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self):
        self.target_port = None
        self.refusing = False
        self.losing_replies = False
        """Requests still take effect, and their senders never hear of it. Ends with the next cut."""
        self._server, self._sockets = socket.create_server(("127.0.0.1", 0)), set()
        self.address = f"127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Return how many connections there were."""
        sockets = self._sockets.copy()
        _shut(*sockets)
        self.losing_replies = False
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
                replies = threading.Thread(target=self._pump, args=(broker, client, True), daemon=True)
                replies.start()
                self._pump(client, broker, False)
                replies.join()
                self._sockets.difference_update((client, broker))

    def _pump(self, source, sink, replies):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if not (replies and self.losing_replies):
                    sink.sendall(data)
        _shut(source, sink)


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
